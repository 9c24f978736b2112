// A folder that overlaps the destination would be pruned, or copied into itself. The handler refuses one, but only at deploy time.
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import type { IConstruct } from 'constructs';
import type { BucketDeploymentProps } from '../props';
import { bucketResource } from './destination';
import { withPlaceholders, withoutTokens } from './tokens';

/** The overlaps that hold whatever values the tokens get. */
export function overlapProblems(scope: IConstruct, props: BucketDeploymentProps, sources: s3deploy.SourceConfig[]): string[] {
  const prefix = props.destinationKeyPrefix ?? '';
  const folder = (text: string): string => withPlaceholders(scope, text).replace(/\/?$/, '/').replace(/^\/$/, '');
  return sources
    .filter(({ bucket, zipObjectKey: key }) => key.endsWith('/') && isSameBucket(scope, bucket, props.destinationBucket))
    .filter(({ zipObjectKey: key }) => folder(key).startsWith(folder(prefix)) || folder(prefix).startsWith(folder(key)))
    .map(({ zipObjectKey: key }) => {
      const [source, destination] = [key, prefix || '/'].map((text) => JSON.stringify(withoutTokens(text)));
      return `the source folder ${source} overlaps the destination ${destination} in the same bucket; neither may lie inside the other`;
    });
}

/** A bucket of the app goes by a reference, and also by the name that it was given. */
function isSameBucket(scope: IConstruct, one: s3.IBucket, other: s3.IBucket): boolean {
  const names = (bucket: s3.IBucket): unknown[] => withPlaceholders(scope, [bucket.bucketName, bucketResource(bucket)?.bucketName]);
  return names(one).some((name) => name !== undefined && names(other).includes(name));
}
