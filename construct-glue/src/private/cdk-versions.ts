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

/** Newer versions look into an excluded folder where a later pattern may take a file of it back in. */
export function ignoresFolder(strategy: cdk.IgnoreStrategy, path: string): boolean {
  return (strategy as { completelyIgnores?(path: string): boolean }).completelyIgnores?.(path) ?? strategy.ignores(path);
}

/** Tells cdk-nag why a resource departs from these rules. Version 2 reads its metadata, and version 3 asks the CDK. */
export function explainFindings(resource: cdk.CfnResource, reasonsByRule: Record<string, string>): void {
  const rules = Object.entries(reasonsByRule).map(([id, reason]) => ({ id, reason }));
  resource.addMetadata('cdk_nag', { rules_to_suppress: rules });
  rules.forEach((rule) => (cdk as { Validations?: Partial<Validations> }).Validations?.of?.(resource).acknowledge?.(rule));
}

/** Tells cdk-nag why a policy has wildcards. */
export function explainWildcards(resource: cdk.CfnResource, reason: string): void {
  explainFindings(resource, { 'AwsSolutions-IAM5': reason });
}
