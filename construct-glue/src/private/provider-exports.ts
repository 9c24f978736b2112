// The stack outputs through which other apps reach a provider.
import { CfnOutput, Fn } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { ProviderParts } from './functions';

export function exportParts(provider: Construct, name: string, { handler, role, logGroup }: ProviderParts): void {
  const values = { ServiceToken: handler.functionArn, RoleArn: role.roleArn, LogGroupName: logGroup.logGroupName };
  for (const [id, value] of Object.entries(values)) {
    new CfnOutput(provider, id, { value, exportName: `${name}-${id}` });
  }
}

export function importParts(provider: Construct, name: string): ProviderParts {
  const value = (id: string): string => Fn.importValue(`${name}-${id}`);
  return {
    handler: lambda.Function.fromFunctionArn(provider, 'Handler', value('ServiceToken')),
    role: iam.Role.fromRoleArn(provider, 'Role', value('RoleArn'), { mutable: false }),
    logGroup: logs.LogGroup.fromLogGroupName(provider, 'Logs', value('LogGroupName')),
  };
}
