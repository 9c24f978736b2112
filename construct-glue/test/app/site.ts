// A site that uses our additions. Context: `memory`, `source` (a folder), `prefix` (in the bucket "shared").
import { App, CfnOutput, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Distribution } from 'aws-cdk-lib/aws-cloudfront';
import { HttpOrigin } from 'aws-cdk-lib/aws-cloudfront-origins';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { BucketDeployment, FileRules, PruneScope, Source } from 'bucket-deployer-cdk';
import { host } from './host';

const stack = new Stack(new App(), 'Site');
const context = (name: string): string => stack.node.getContext(name);
const distribution = (id: string) => new Distribution(stack, id, { defaultBehavior: { origin: new HttpOrigin('origin.test') } });
const bucket = new Bucket(stack, 'Bucket', { bucketName: 'site', removalPolicy: RemovalPolicy.RETAIN });

const site = new BucketDeployment(stack, 'Site', {
  ...host,
  sources: [Source.asset(context('source')), Source.jsonData('config.json', { bucket: bucket.bucketName })],
  destinationBucket: bucket,
  memoryLimit: Number(context('memory')),
  rules: FileRules.singlePageApp({ keepFor: Duration.days(7) }),
  distribution: distribution('First'),
  invalidations: [{ distribution: distribution('Second'), paths: ['/index.html'] }],
  earlyCompletion: true,
  strict: true,
});

const notes = new BucketDeployment(stack, 'Notes', {
  provider: site.provider,
  sources: [],
  files: { 'region.txt': stack.region },
  destinationBucket: Bucket.fromBucketName(stack, 'Shared', 'shared'),
  destinationKeyPrefix: context('prefix'),
  rules: [{ match: ['*.absent'], contentLanguage: 'en' }],
  pruneScope: PruneScope.DEPLOYED,
  retainOnDelete: false,
});

new CfnOutput(stack, 'Counts', { value: [site.uploaded, site.unchanged, site.deleted].join(' ') });
new CfnOutput(stack, 'Deployed', { value: site.deployedBucket.bucketName });
new CfnOutput(stack, 'Invalidations', { value: `${site.invalidationStatus} ${site.invalidationId}` });
new CfnOutput(stack, 'Warnings', { value: notes.warnings });
