import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import {
  Construct, DEPLOYMENT, RECOMMENDED_FLAGS, bucketOf, cdk, deploy, distribution, ec2, functions, iam, imported, lambda, logs, newStack, ofType, only,
  ours, s3, synth, template, theirs,
} from './support.mjs';

// Deployed stacks hold these. A change to the token alone would fail their next update.
const PINNED = {
  id: 'SiteDeploymentAA5AB86D',
  token: { 'Fn::GetAtt': ['SiteProvider5047c67cHandlerE6D9F104', 'Arn'] },
  marker: 'aws-cdk:cr-owned:23eacc5e',
  reporter: 'SiteProvider5047c67cReporterD6845BC2',
};

const RELEASE_0_1 = [
  'SiteDeploymentAA5AB86D', 'SiteInvalidationWait3E50BC1F', 'SiteProvider5047c67cRoleF66FCBCA',
  'SiteProvider5047c67cLogs5298A47D', 'SiteProvider5047c67cHandlerSecurityGroupCB123EEA', 'SiteProvider5047c67cHandlerE6D9F104',
  'SiteProvider5047c67cReporterD6845BC2', 'SiteProvider5047c67cNetworkPolicy697CBC50',
  'SiteProvider5047c67cRuntimePolicy12E3EF9A', 'SiteProvider5047c67cOnFailure95E86DEF', 'SharedRole7780F31A',
  'SharedLogsBEDC897C', 'SharedHandlerB3221146', 'SharedReporterE1CA918D', 'SharedRuntimePolicyAF960567',
  'SharedOnFailure69F4CCC8', 'SiteDeployment5de39566EC5BFBED', 'aws-cdk:cr-owned:b96aeb0d',
];

function identity(json) {
  const { id, Properties } = only(json, DEPLOYMENT);
  return { id, token: Properties.ServiceToken, marker: Properties.OwnerTag, reporter: functions(json).reporter.id };
}

describe('logical ids', () => {
  it('are fixed for good', () => {
    assert.deepEqual(identity(synth()), PINNED);
  });

  const vpc = (stack) => new ec2.Vpc(stack, 'Vpc');
  const settings = {
    memory: [() => ({ memoryLimit: 4096 }), (f) => f.MemorySize === 4096],
    'memory from a parameter': [
      (stack) => ({ memoryLimit: new cdk.CfnParameter(stack, 'Memory', { type: 'Number' }).valueAsNumber }),
      (f) => f.MemorySize.Ref === 'Memory',
    ],
    architecture: [() => ({ architecture: lambda.Architecture.X86_64 }), (f) => f.Architectures[0] === 'x86_64'],
    timeout: [() => ({ timeout: cdk.Duration.minutes(1) }), (f) => f.Timeout === 60],
    VPC: [(stack) => ({ vpc: vpc(stack) }), (f) => f.VpcConfig.SubnetIds.length === 2],
    'security groups': [
      (stack) => ({ vpc: vpc(stack), securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Group', 'sg-12345678')] }),
      (f) => f.VpcConfig.SecurityGroupIds[0] === 'sg-12345678',
    ],
    role: [
      (stack) => ({ role: iam.Role.fromRoleName(stack, 'Role', 'theirs') }),
      (f) => JSON.stringify(f.Role).includes('role/theirs'),
    ],
    'log group': [
      (stack) => ({ logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', 'theirs') }),
      (f) => f.LoggingConfig.LogGroup === 'theirs',
    ],
    'log retention': [
      () => ({ logRetention: logs.RetentionDays.ONE_DAY }),
      (_, json) => only(json, 'AWS::Logs::LogGroup').Properties.RetentionInDays === 1,
    ],
    'narrower rights': [() => ({ allowPutBucketTagging: false, readableStacks: [] }), (_, json) => !/PutBucketTagging/.test(JSON.stringify(json))],
    'ephemeral storage': [() => ({ ephemeralStorageSize: cdk.Size.gibibytes(2), useEfs: true }), (f) => !f.EphemeralStorage],
  };
  for (const [name, [props, applied]] of Object.entries(settings)) {
    it(`do not depend on ${name}`, () => {
      const json = synth(props);
      const { Properties } = functions(json).handler;
      assert.deepEqual(identity(json), PINNED);
      assert.ok(applied(Properties, json));
      assert.equal(Properties.FunctionName, undefined);
    });
  }

  it('are those of release 0.1 for every resource but the policies that change with their rights', () => {
    const ids = Object.keys(synth((stack) => ({
      vpc: ec2.Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId: 'vpc-1', availabilityZones: ['a'], privateSubnetIds: ['subnet-1'] }),
      distribution: distribution(stack, 'E1'),
      earlyCompletion: true,
    })).Resources);
    const shared = synth((stack) => ({ provider: new ours.BucketDeploymentProvider(stack, 'Shared') }));
    ids.push(...Object.keys(shared.Resources), only(shared, DEPLOYMENT).Properties.OwnerTag);
    assert.deepEqual(RELEASE_0_1.filter((id) => !ids.includes(id)), []);
  });

  it('do not depend on feature flags, the id of the stack, or a Default in the path', () => {
    assert.deepEqual(identity(synth(undefined, { context: RECOMMENDED_FLAGS, id: 'Renamed' })), PINNED);
    const stack = newStack();
    deploy(new Construct(stack, 'Site'), { destinationBucket: bucketOf(stack) }, { id: 'Default' });
    assert.deepEqual(identity(template(stack)), PINNED);
  });

  it("are none of the CDK's, whose resource cannot take another function", () => {
    const taken = Object.keys(synth(undefined, { library: theirs }).Resources);
    assert.deepEqual(Object.keys(synth().Resources).filter((id) => taken.includes(id)), ['Bucket83908E77']);
  });

  it('change with the provider, and not with its settings', () => {
    const id = (name, props) =>
      only(synth((stack) => ({ provider: new ours.BucketDeploymentProvider(stack, name, props) })), DEPLOYMENT).id;
    assert.equal(new Set([PINNED.id, id('One'), id('Two')]).size, 3);
    assert.equal(id('One', { memoryLimit: 256 }), id('One'));
  });
});

describe('functions', () => {
  it('are one pair for each deployment, or one pair for all that share a provider', () => {
    const stack = newStack();
    const { provider } = deploy(stack);
    deploy(stack, { provider }, { id: 'Sharing' });
    deploy(stack, {}, { id: 'Apart' });
    const json = template(stack);
    const [first, sharing, apart] = ofType(json, DEPLOYMENT).map((each) => each.Properties.ServiceToken);
    assert.deepEqual(sharing, first);
    assert.notDeepEqual(apart, first);
    assert.equal(ofType(json, 'AWS::Lambda::Function').length, 4);
  });

  for (const [name, architecture] of [['arm64', undefined], ['x86_64', lambda.Architecture.X86_64]]) {
    it(`run the ${name} binary${architecture ? '' : ' by default'}`, () => {
      const stack = newStack();
      const code = deploy(stack, { architecture }).provider.handler.node.findChild('Code');
      const { handler, reporter } = functions(template(stack));
      assert.ok(readFileSync(code.assetPath, 'latin1').endsWith(name));
      assert.deepEqual(handler.Properties.Architectures, [name]);
      assert.deepEqual(reporter.Properties.Architectures, [name]);
      assert.deepEqual(reporter.Properties.Code, handler.Properties.Code);
    });
  }

  it('leave the reporter outside the VPC unless asked', () => {
    const inVpc = (reporterInVpc) => functions(synth((stack) => ({ vpc: new ec2.Vpc(stack, 'Vpc'), reporterInVpc })));
    assert.equal(inVpc(undefined).reporter.Properties.VpcConfig, undefined);
    const { handler, reporter } = inVpc(true);
    assert.deepEqual(reporter.Properties.VpcConfig, handler.Properties.VpcConfig);
  });
});

describe('the marker', () => {
  const tags = (json) => ofType(json, 'AWS::S3::Bucket').flatMap((bucket) => bucket.Properties?.Tags ?? []);

  for (const prefix of [undefined, '', '/', 'app', 'app/', 'a:b/ü c', 'x'.repeat(102)]) {
    it(`is declared in the CDK's spelling for the prefix ${JSON.stringify(prefix)?.slice(0, 12)}`, () => {
      const props = () => ({ destinationKeyPrefix: prefix });
      const json = synth(props);
      const { OwnerTag } = only(json, DEPLOYMENT).Properties;
      const [{ Key: departing }] = tags(synth(props, { library: theirs }));
      assert.deepEqual(tags(json), [{ Key: OwnerTag, Value: 'true' }]);
      assert.equal(OwnerTag.slice(0, -8), departing.slice(0, -8));
      assert.notEqual(OwnerTag, departing);
    });
  }

  it('is declared on a bucket that wraps a CfnBucket', () => {
    const json = synth((stack) => ({ destinationBucket: s3.Bucket.fromCfnBucket(new s3.CfnBucket(stack, 'Raw')) }));
    assert.deepEqual(tags(json), [{ Key: PINNED.marker, Value: 'true' }]);
  });

  const claimed = {
    'an imported bucket': (stack) => ({ destinationBucket: imported(stack) }),
    'a token prefix': () => ({ destinationKeyPrefix: `builds/${cdk.Aws.REGION}` }),
    'a prefix too long for a tag': () => ({ destinationKeyPrefix: 'x'.repeat(103) }),
    'a prefix that no tag can hold': () => ({ destinationKeyPrefix: 'a(b)' }),
  };
  for (const [name, props] of Object.entries(claimed)) {
    it(`is left to the handler for ${name}`, () => {
      const json = synth(props);
      assert.deepEqual(tags(json), []);
      assert.equal(only(json, DEPLOYMENT).Properties.OwnerTag, undefined);
    });
  }

  it('is named, not declared, with ownerTag', () => {
    const json = synth(() => ({ ownerTag: 'cr-owned:0123abcd' }));
    assert.deepEqual(tags(json), []);
    assert.equal(only(json, DEPLOYMENT).Properties.OwnerTag, 'cr-owned:0123abcd');
  });

  for (const nested of [false, true]) {
    it(`changes no resource of the ${nested ? 'parent' : 'other'} stack that holds the bucket and its key`, () => {
      const storage = () => {
        const stack = newStack({ context: RECOMMENDED_FLAGS });
        return [stack, new s3.Bucket(stack, 'Bucket', { encryption: s3.BucketEncryption.KMS })];
      };
      const [stack, destinationBucket] = storage();
      const user = nested ? new cdk.NestedStack(stack, 'User') : new cdk.Stack(stack.node.root, 'User');
      deploy(user, { destinationBucket, sources: [ours.Source.bucket(destinationBucket, 'site.zip')] });
      const resources = Object.entries(template(stack).Resources).filter(([id]) => !id.startsWith('UserNestedStack'));
      assert.deepEqual(Object.fromEntries(resources), template(storage()[0]).Resources);
      assert.equal(only(template(user), DEPLOYMENT).Properties.OwnerTag, undefined);
    });
  }
});
