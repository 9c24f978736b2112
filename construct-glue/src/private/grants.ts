import { ArnFormat, Aws, Fn, Stack, Token, Tokenization } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { BucketDeploymentProps } from '../props';
import { distributionIds } from './properties';
import type { RolePolicy } from './role-policy';

const KEY_ACTIONS = ['kms:Decrypt', 'kms:GenerateDataKey'];

/**
 * Grants what a deployment needs besides its S3 sources, which grant for themselves. `claims` says that the handler
 * writes the marker. The result includes any bucket or key policy that had to take part.
 */
export function grantDeployment(policy: RolePolicy, props: BucketDeploymentProps, claims: boolean): iam.Grant[] {
  grantStacks(policy, claims);
  grantLayers(policy, props);
  grantDistributions(policy, props);
  return [...grantBucket(policy, props, claims), ...grantKeys(policy, props)];
}

function grantBucket(policy: RolePolicy, props: BucketDeploymentProps, claims: boolean): iam.Grant[] {
  const bucket = props.destinationBucket;
  const grant = (actions: string[], arn: string): iam.Grant =>
    iam.Grant.addToPrincipalOrResource({ grantee: policy, actions, resourceArns: [arn], resource: bucket });

  // Listing has no prefix condition: with one, S3 may answer 403 instead of 404 for a key that is not there yet.
  const onBucket = ['s3:GetBucketTagging', 's3:ListBucket', 's3:ListBucketMultipartUploads'];
  if (claims) {
    onBucket.push('s3:PutBucketTagging', 's3:TagResource', 's3:UntagResource');
  }

  const onObjects = [
    's3:AbortMultipartUpload',
    's3:GetObject',
    's3:GetObjectTagging',
    's3:ListMultipartUploadParts',
    's3:PutObject',
  ];
  if (props.accessControl) {
    onObjects.push('s3:PutObjectAcl');
  }
  // A server-side copy may bring its source's tags along.
  if (props.extract === false || props.rules?.some((rule) => rule.tags)) {
    onObjects.push('s3:PutObjectTagging');
  }

  const retains = (props.retainOnDelete ?? true) === true;
  if (retains && props.prune !== false) {
    onObjects.push('s3:DeleteObject');
  }
  const grants = [grant(onBucket, bucket.bucketArn), grant(onObjects, bucket.arnForObjects(keyPattern(props)))];
  if (!retains) {
    // After a move the old prefix is cleaned up, and the new template no longer says which one that was.
    grants.push(grant(['s3:DeleteObject'], bucket.arnForObjects('*')));
  }
  return grants;
}

/** The IAM pattern for the destination's keys. Of a prefix with tokens only the text before the first one is certain. */
function keyPattern(props: BucketDeploymentProps): string {
  const prefix = props.destinationKeyPrefix || '/';
  const start = Tokenization.reverseString(prefix).firstValue as string;
  if (start === '/' || Token.isUnresolved(start)) {
    return '*';
  }
  const known = start === prefix && !prefix.endsWith('/') ? `${prefix}/` : start;
  return `${known.replace(/[*?$]/g, (special) => `\${${special}}`)}*`;
}

function grantKeys(policy: RolePolicy, props: BucketDeploymentProps): iam.Grant[] {
  const bucket = props.destinationBucket;
  const named = props.serverSideEncryptionAwsKmsKeyId;
  if (named) {
    const arn = literalKeyArn(Stack.of(policy), named);
    // An alias or a token does not tell the key's ARN, so the right is tied to what S3 encrypts instead. The context
    // is the bucket's ARN under S3 Bucket Keys, and the object's otherwise.
    const forDestination = {
      StringLike: {
        'kms:ViaService': 's3.*',
        'kms:EncryptionContext:aws:s3:arn': [bucket.bucketArn, bucket.arnForObjects(keyPattern(props))],
      },
    };
    policy.allow(KEY_ACTIONS, [arn ?? '*'], arn ? undefined : forDestination);
  }
  return bucket.encryptionKey ? [bucket.encryptionKey.grant(policy, ...KEY_ACTIONS)] : [];
}

function literalKeyArn(stack: Stack, key: string): string | undefined {
  if (/^arn:.*:key\//.test(key)) {
    return key;
  }
  return /^(mrk-)?[0-9a-f-]+$/.test(key) ? stack.formatArn({ service: 'kms', resource: 'key', resourceName: key }) : undefined;
}

function grantStacks(policy: RolePolicy, claims: boolean): void {
  // Where owners claim, another's claim counts until its stack is seen to be gone, and that may be any stack.
  const stacks = claims
    ? Stack.of(policy).formatArn({ service: 'cloudformation', region: '*', resource: 'stack', resourceName: '*' })
    : Aws.STACK_ID;
  policy.allow(['cloudformation:DescribeStacks', 'cloudformation:ListStackResources'], [stacks]);
}

function grantLayers(policy: RolePolicy, props: BucketDeploymentProps): void {
  for (const layer of props.sourceLayers ?? []) {
    // Every version, since an Update reads the previous one too.
    const withoutVersion = Fn.split(':', layer.layerVersionArn, 8).slice(0, 7);
    policy.allow(['lambda:GetLayerVersion'], [`${withoutVersion.join(':')}:*`]);
  }
}

function grantDistributions(policy: RolePolicy, props: BucketDeploymentProps): void {
  const arns = distributionIds(props).map((id) =>
    Stack.of(policy).formatArn({
      service: 'cloudfront',
      region: '',
      resource: 'distribution',
      resourceName: id,
      arnFormat: ArnFormat.SLASH_RESOURCE_NAME,
    }),
  );
  if (arns.length > 0) {
    policy.allow(['cloudfront:CreateInvalidation', 'cloudfront:GetInvalidation'], arns);
  }
}
