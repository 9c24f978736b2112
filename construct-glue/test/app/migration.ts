// Written for the CDK's construct. The test makes a copy that differs in the next line alone.
import * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import { App, CustomResource, Stack } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { runInstalledCdkHandler } from './cdk-handler';
import { host } from './host';

const stack = new Stack(new App(), 'Migration');
const source: s3deploy.ISource = s3deploy.Source.asset(stack.node.getContext('source'));
const common = { ...host, sources: [source], cacheControl: [s3deploy.CacheControl.noCache()], retainOnDelete: false };

const deployments = [
  new s3deploy.BucketDeployment(stack, 'ToOwned', {
    ...common,
    destinationBucket: new Bucket(stack, 'Owned', { bucketName: 'owned' }),
    destinationKeyPrefix: 'web',
  }),
  new s3deploy.BucketDeployment(stack, 'ToImported', {
    ...common,
    destinationBucket: Bucket.fromBucketName(stack, 'Imported', 'imported'),
    destinationKeyPrefix: 'web',
  }),
];

if (stack.node.tryGetContext('fail')) {
  const serviceToken = stack.formatArn({ service: 'lambda', resource: 'function:missing' });
  new CustomResource(stack, 'Failing', { serviceToken }).node.addDependency(...deployments);
}

runInstalledCdkHandler(stack);
