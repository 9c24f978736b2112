import { Fn, Stack, Token } from 'aws-cdk-lib';
import * as s3 from 'aws-cdk-lib/aws-s3';
import type { IConstruct } from 'constructs';
import { changeableTokens, fragments } from './tokens';

/** A bucket, and the keys in it that rights are given on. */
export interface Destination {
  readonly bucket: s3.IBucket;
  /** The ARN pattern of the keys. */
  readonly objects: string;
  /** A pattern that holds them and has no token of the prefix, for a policy in the bucket's stack. */
  readonly objectsForBucketPolicy: string;
}

/** The template's resource for a bucket that the app defines. */
export function bucketResource(bucket: s3.IBucket): s3.CfnBucket | undefined {
  const resource = bucket.node.defaultChild as s3.CfnBucket | undefined;
  return resource?.cfnResourceType === s3.CfnBucket.CFN_RESOURCE_TYPE_NAME ? resource : undefined;
}

/** The pattern that matches only this text in an IAM policy. */
export function literalPattern(text: string): string {
  return text.replace(/[*?$]/g, '${$&}');
}

export function destinationAt(bucket: s3.IBucket, prefix = ''): Destination {
  const parts = fragments(prefix === '/' ? '' : prefix);
  const folder = parts.map((part) => (Token.isUnresolved(part) ? part : literalPattern(part)));
  const isOpen = Token.isUnresolved(parts.at(-1)) || (parts.length > 1 && parts.at(-1) === '/');
  const text = folder.join('');
  const pattern = text === '' || text.endsWith('/') ? `${text}*` : `${text}/*`;
  const start = Token.isUnresolved(folder[0]) || folder[0] === '/' ? '' : folder[0];
  const objects = bucket.arnForObjects(pattern);
  return {
    bucket,
    // A token's value may be empty, be a lone slash, or end in one. Each would double the slash before the star.
    objects: isOpen ? dropDoubleSlash(dropDoubleSlash(objects)) : objects,
    objectsForBucketPolicy: Token.isUnresolved(prefix) ? bucket.arnForObjects(`${start}*`) : objects,
  };
}

/** What tells a move of the destination where the statements of its policy stay the same. */
export function signsOfMove(scope: IConstruct, bucket: s3.IBucket, prefix = ''): { bucketName?: string; moveTokens: string[] } {
  const resource = bucketResource(bucket);
  const name = resource ? resource.bucketName : bucket.bucketName;
  const isNamed = name !== undefined && (!resource || Stack.of(bucket).resolve(name) !== undefined);
  const mayChange = isNamed && changeableTokens(bucket, name).length > 0;
  return {
    bucketName: isNamed ? name : undefined,
    moveTokens: [...(mayChange ? [bucket.bucketName] : []), ...changeableTokens(scope, prefix)],
  };
}

function dropDoubleSlash(arn: string): string {
  return Fn.join('/*', Fn.split('//*', arn));
}
