// Whatever the CDK's construct accepts, ours accepts. Every bucket meets every role, with and without an env, and the
// other dimensions take turns. CONSTRUCT_MATRIX=full tries every combination.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ENV } from './deployed.mjs';
import { RECOMMENDED_FLAGS, cdk, cloudfront, deploy, ec2, iam, kms, newStack, ours, s3, template, theirs } from './support.mjs';

const OTHER = { account: '222222222222', region: 'eu-west-1' };
const KMS = { encryption: s3.BucketEncryption.KMS };
const assumedBy = new iam.ServicePrincipal('lambda.amazonaws.com');
const roleArn = (account) => `arn:aws:iam::${account}:role/deployer`;
const beside = (top, id, env) => new cdk.Stack(top.node.root, id, { env });
const foreignKey = (stack) => kms.Key.fromKeyArn(stack, 'Key', `arn:aws:kms:${OTHER.region}:${OTHER.account}:key/1234`);

// Each takes the deployment's stack, the top-level stack around it, and the env of that.
const buckets = {
  own: ({ stack }) => new s3.Bucket(stack, 'Bucket'),
  'own with a key': ({ stack }) => new s3.Bucket(stack, 'Bucket', { ...KMS, enforceSSL: true }),
  'own with an alias': ({ stack }) => new s3.Bucket(stack, 'Bucket', { encryptionKey: new kms.Key(stack, 'Key').addAlias('site') }),
  "own with another stack's key": ({ stack, top, env }) => new s3.Bucket(stack, 'Bucket', { encryptionKey: new kms.Key(beside(top, 'Keys', env), 'Key') }),
  'around a CfnBucket': ({ stack }) => s3.Bucket.fromCfnBucket(new s3.CfnBucket(stack, 'Bucket')),
  'named by a parameter': ({ stack }) => s3.Bucket.fromBucketName(stack, 'Bucket', new cdk.CfnParameter(stack, 'Name').valueAsString),
  'imported from afar': ({ stack }) => s3.Bucket.fromBucketAttributes(stack, 'Bucket', { bucketName: 'far', ...OTHER, encryptionKey: foreignKey(stack) }),
  'in the top stack': ({ top }) => new s3.Bucket(top, 'Bucket', KMS),
  'in a nested stack': ({ top }) => new s3.Bucket(new cdk.NestedStack(top, 'Storage'), 'Bucket', KMS),
  'in another stack': ({ top, env }) => new s3.Bucket(beside(top, 'Storage', env), 'Bucket', KMS),
  'in another region': ({ top }) => new s3.Bucket(beside(top, 'Storage', { ...ENV, region: OTHER.region }), 'Bucket', { ...KMS, bucketName: 'far' }),
  'in another account': ({ top }) =>
    new s3.Bucket(beside(top, 'Storage', { ...ENV, account: OTHER.account }), 'Bucket', { ...KMS, bucketName: cdk.PhysicalName.GENERATE_IF_NEEDED }),
  'in another account, and deployed after': ({ top }) => {
    const storage = beside(top, 'Storage', OTHER);
    storage.addDependency(top);
    return new s3.Bucket(storage, 'Bucket', { bucketName: 'far' });
  },
  'in another stage': ({ top }) => new s3.Bucket(new cdk.Stack(new cdk.Stage(top.node.root, 'Stage', { env: OTHER }), 'Storage'), 'Bucket', { bucketName: 'far' }),
};

const roles = {
  none: () => undefined,
  named: ({ stack }) => new iam.Role(stack, 'Role', { assumedBy, roleName: 'deployer' }),
  'in the top stack': ({ top }) => new iam.Role(top, 'Role', { assumedBy, roleName: cdk.PhysicalName.GENERATE_IF_NEEDED }),
  'in another stack': ({ top, env }) => new iam.Role(beside(top, 'Roles', env), 'Role', { assumedBy, roleName: 'deployer' }),
  'by ARN': ({ stack }) => iam.Role.fromRoleArn(stack, 'Role', roleArn(ENV.account)),
  'by name': ({ stack }) => iam.Role.fromRoleName(stack, 'Role', 'deployer'),
  "by another account's ARN": ({ stack }) => iam.Role.fromRoleArn(stack, 'Role', roleArn(OTHER.account)),
  'immutable, with grants on resources': ({ stack }) => new iam.Role(stack, 'Role', { assumedBy }).withoutPolicyUpdates({ addGrantsToResources: true }),
};

const extras = {
  nothing: () => ({}),
  'a VPC and workers': ({ stack }) => ({ vpc: new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 }), maxWorkers: 4 }),
  "another stack's VPC": ({ top, env }) => ({ vpc: new ec2.Vpc(beside(top, 'Network', env), 'Vpc', { maxAzs: 1 }) }),
  'the bucket as a source': (_, bucket) => ({ sources: [theirs.Source.bucket(bucket, 'site.zip')] }),
  'a prefix from a parameter': ({ stack }) => ({ destinationKeyPrefix: new cdk.CfnParameter(stack, 'Prefix').valueAsString }),
  'a distribution': ({ stack }) => ({
    distribution: new cloudfront.Distribution(stack, 'Cdn', { defaultBehavior: { origin: new cdk.aws_cloudfront_origins.HttpOrigin('origin.test') } }),
  }),
  'a bucket policy that waits for the files': (_, bucket) => ({
    afterwards: (site) => cdk.Stack.of(site) === cdk.Stack.of(bucket) && bucket.policy?.node.addDependency(site),
  }),
};

const shapes = {
  plain: {},
  nested: { nested: true },
  'three on a provider': { count: 3, context: RECOMMENDED_FLAGS },
  'three on a provider, nested': { count: 3, nested: true },
  'with the recommended flags': { context: RECOMMENDED_FLAGS },
};

/** The error that synthesis ends in, if any. */
function failure(library, { bucket, role, env, extra, shape }) {
  const { nested, count = 1, context } = shapes[shape];
  try {
    const top = newStack({ env, context });
    const place = { top, env, stack: nested ? new cdk.NestedStack(top, 'Nested') : top };
    const destinationBucket = buckets[bucket](place);
    const { vpc, maxWorkers, afterwards, ...rest } = extras[extra](place, destinationBucket);
    const settings = { role: roles[role](place), vpc, maxWorkers };
    const shared = library === ours && count > 1 && ours.BucketDeploymentProvider.forStack(place.stack, settings);
    for (let index = 0; index < count; index++) {
      const site = deploy(place.stack, { destinationBucket, ...rest, ...(shared ? {} : settings) }, { library, id: `Site${index}` });
      afterwards?.(site);
    }
    top.node.root.node.findAll().filter(cdk.Stack.isStack).forEach(template);
    return undefined;
  } catch (error) {
    return error;
  }
}

const others = Object.keys(extras).flatMap((extra) => Object.keys(shapes).map((shape) => ({ extra, shape })));
let turn = 0;
const nextOthers = () => (process.env.CONSTRUCT_MATRIX === 'full' ? others : [others[(turn++ * 11) % others.length]]);

describe("synthesis succeeds wherever the CDK's does, for a bucket", () => {
  for (const bucket of Object.keys(buckets)) {
    it(bucket, (test) => {
      const cases = Object.keys(roles).flatMap((role) => [ENV, undefined].flatMap((env) => nextOthers().map((rest) => ({ bucket, role, env, ...rest }))));
      const refused = cases.map((each) => ({ ...each, error: failure(ours, each)?.message })).filter(({ error }) => error);
      assert.deepEqual(refused.filter((each) => !failure(theirs, each)), []);
      assert.ok(refused.length < cases.length);
      test.diagnostic(`${cases.length} cases, of which both constructs refuse ${refused.length}`);
    });
  }
});
