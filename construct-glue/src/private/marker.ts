import { Stack, Token } from 'aws-cdk-lib';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type { IConstruct } from 'constructs';
import { bucketResource } from './destination';

const TAG_KEY = /^[\p{L}\p{N}\p{Z}_.:/=+\-@]{1,128}$/u;

/**
 * Tags the bucket as the deployment's and returns the tag's key. Returns nothing where this stack's template cannot
 * carry the tag; the handler then claims the prefix at run time.
 */
export function declareMarker(
  deployment: IConstruct,
  bucket: s3.IBucket,
  prefix: string | undefined,
  hash: string,
): string | undefined {
  const resource = bucketResource(bucket);
  if (!resource || Stack.of(resource) !== Stack.of(deployment)) {
    return undefined;
  }
  // The prefix goes in as typed: a departing CDK handler looks for exactly that text, and empties the prefix without it.
  const key = prefix ? `aws-cdk:cr-owned:${prefix}:${hash}` : `aws-cdk:cr-owned:${hash}`;
  if (Token.isUnresolved(key) || !TAG_KEY.test(key)) {
    return undefined;
  }
  resource.tags.setTag(key, 'true');
  return key;
}
