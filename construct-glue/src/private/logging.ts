import { RemovalPolicy } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { BucketDeploymentProviderProps } from '../provider-props';
import { asLogGroup } from './cdk-versions';

type LogSettings = Pick<lambda.FunctionProps, 'applicationLogLevelV2' | 'environment' | 'loggingFormat'>;

/** The group that the app gave, or a new one. That has no name, so one that is retained is never in a later one's way. */
export function providerLogGroup(provider: Construct, props: BucketDeploymentProviderProps): logs.ILogGroup {
  if (props.logGroup) {
    return asLogGroup(provider, props.logGroup);
  }
  return new logs.LogGroup(provider, 'Logs', {
    retention: props.logRetention ?? logs.RetentionDays.ONE_MONTH,
    removalPolicy: props.retainLogs ? RemovalPolicy.RETAIN : RemovalPolicy.DESTROY,
  });
}

/** What a function logs, and what Lambda lets through. */
export function logSettings({ logLevel, metricsNamespace }: BucketDeploymentProviderProps): LogSettings {
  const environment = {
    ...(logLevel && { RUST_LOG: logLevel }),
    ...(metricsNamespace && { BUCKET_DEPLOYER_METRICS_NAMESPACE: metricsNamespace }),
  };
  // In the JSON format Lambda drops lines below the level, and counts a line of metrics as INFO. In the text format it
  // passes the function's JSON lines as they are, and the function does the filtering.
  return metricsNamespace
    ? { environment, loggingFormat: lambda.LoggingFormat.TEXT }
    : { environment, loggingFormat: lambda.LoggingFormat.JSON, applicationLogLevelV2: logLevel };
}
