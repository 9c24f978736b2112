import { Annotations, CfnDeletionPolicy } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { BucketDeploymentProps } from '../props';
import { bucketResource } from './destination';
import { rootStack } from './order';
import { withPlaceholders } from './tokens';

/** Warns where `retainOnDelete: false` seems to let the stack's bucket be deleted, and does not. */
export function warnIfDestroyFails(deployment: Construct, props: BucketDeploymentProps, isMarkerDeclared: boolean): void {
  const bucket = bucketResource(props.destinationBucket);
  if (props.retainOnDelete !== false || !bucket || rootStack(bucket) !== rootStack(deployment)) {
    return;
  }
  const isDeleted = (bucket.cfnOptions.deletionPolicy ?? CfnDeletionPolicy.DELETE) === CfnDeletionPolicy.DELETE;
  if (!isDeleted || 'aws-cdk:auto-delete-objects' in bucket.tags.tagValues()) {
    return;
  }
  const isVersioned = withPlaceholders(bucket, bucket.versioningConfiguration) !== undefined;
  if (isMarkerDeclared || isVersioned) {
    const cause = isMarkerDeclared ? 'its ownership tag stays on the bucket to the end' : 'the bucket keeps old versions';
    Annotations.of(deployment).addWarningV2(
      'bucket-deployer:bucketNotEmptied',
      `retainOnDelete: false cannot empty ${props.destinationBucket.node.path} when the stack is destroyed, because ${cause}. ` +
        'The destroy will fail. Set autoDeleteObjects: true on the bucket, or retain the bucket.',
    );
  }
}
