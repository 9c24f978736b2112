// Deployments that share providers. Context: `source` (a folder), `teams` (prefixes in the bucket "teams").
import { App, CfnParameter, Stack } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { BucketDeployment, BucketDeploymentProvider, Source } from 'bucket-deployer-cdk';
import { host } from './host';

const app = new App();
const common = { sources: [Source.asset(app.node.getContext('source'))], retainOnDelete: false };

const teams = new Stack(app, 'Teams');
BucketDeploymentProvider.forStack(teams, host);
const parameter = (name: string): string => new CfnParameter(teams, name).valueAsString;
const destinationBucket = Bucket.fromBucketName(teams, 'Shared', 'teams');
for (const team of app.node.getContext('teams').split(',')) {
  new BucketDeployment(teams, `Team-${team}`, { ...common, destinationBucket, destinationKeyPrefix: team });
}
new BucketDeployment(teams, 'ByPrefix', { ...common, destinationBucket, destinationKeyPrefix: parameter('Prefix') });
new BucketDeployment(teams, 'ByBucket', {
  ...common,
  destinationBucket: Bucket.fromBucketName(teams, 'Named', parameter('Bucket')),
  destinationKeyPrefix: 'site',
});

const shared = new Stack(app, 'Previews');
const provider = new BucketDeploymentProvider(shared, 'Deployer', { ...host, readableStacks: ['preview-*'] });
provider.grantDestination(Bucket.fromBucketName(shared, 'Bucket', 'previews'), 'previews/*');
provider.exportAs('previews');

for (const number of [1, 2]) {
  const preview = new Stack(app, `preview-${number}`);
  preview.addDependency(shared);
  new BucketDeployment(preview, 'Site', {
    ...common,
    provider: BucketDeploymentProvider.fromExport(preview, 'Deployer', 'previews'),
    destinationBucket: Bucket.fromBucketName(preview, 'Bucket', 'previews'),
    destinationKeyPrefix: `previews/${number}`,
  });
}
