// The entry point of the npm package: our types and the CDK's, so that an app changes one import. jsii reads index.ts
// instead, because it would give other languages a second, incompatible copy of each of the CDK's types.
export * from './index';
export { CacheControl, MarkerEncoding, ServerSideEncryption, Source, StorageClass } from 'aws-cdk-lib/aws-s3-deployment';
export type {
  DeploymentSourceContext,
  ISource,
  JsonProcessingOptions,
  MarkersConfig,
  SourceConfig,
  SourceDataOptions,
} from 'aws-cdk-lib/aws-s3-deployment';
