// What differs between the versions of aws-cdk-lib that the package runs on. It is compiled against the oldest.
import * as cdk from 'aws-cdk-lib';
import type * as cloudfront from 'aws-cdk-lib/aws-cloudfront';
import * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';

interface Validations {
  of(scope: Construct): { acknowledge(rule: { id: string; reason: string }): void };
}

/** Newer versions also take a `CfnDistribution`, or anything else that has a `distributionRef`. */
export function distributionId(distribution: cloudfront.IDistribution): string {
  const { distributionRef } = distribution as { distributionRef?: { distributionId: string } };
  return (distributionRef ?? distribution).distributionId;
}

/** Newer versions also take a `CfnLogGroup`, or anything else that has a `logGroupRef`. */
export function asLogGroup(scope: Construct, group: logs.ILogGroup): logs.ILogGroup {
  const { logGroupRef, grantWrite } = group as { logGroupRef?: { logGroupName: string }; grantWrite?: unknown };
  return logGroupRef && !grantWrite ? logs.LogGroup.fromLogGroupName(scope, 'GivenLogs', logGroupRef.logGroupName) : group;
}

/** Tells cdk-nag why a policy has wildcards. Version 2 reads the resource's metadata, and version 3 asks the CDK. */
export function explainWildcards(resource: cdk.CfnResource, reason: string): void {
  const rule = { id: 'AwsSolutions-IAM5', reason };
  resource.addMetadata('cdk_nag', { rules_to_suppress: [rule] });
  (cdk as { Validations?: Partial<Validations> }).Validations?.of?.(resource).acknowledge?.(rule);
}
