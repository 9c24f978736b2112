// The entry point of the npm package: our types and the CDK's, so that an app changes one import. jsii reads index.ts
// instead, because it would give other languages a second, incompatible copy of each of the CDK's types.
// The CDK's exports are not listed by name, because they differ between its versions.
export * from 'aws-cdk-lib/aws-s3-deployment';
export * from './index';
export { BucketDeployment, DeployTimeSubstitutedFile } from './index';
export type { BucketDeploymentProps, DeployTimeSubstitutedFileProps } from './index';
