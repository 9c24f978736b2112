// What CloudFormation's order of work asks of the template. ministack is too quick to show most of it.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  DEPLOYMENT, RECOMMENDED_FLAGS, bucketOf, cdk, cloudfront, deploy, distribution, ec2, functions, iam, imported, kms, newStack,
  ofType, only, ours, policies, prerequisites, s3, statementsOf, synth, template,
} from './support.mjs';

const POLICY = 'AWS::IAM::Policy';
const policyNamed = (json, start) => ofType(json, POLICY).find(({ id }) => id.startsWith(start));

const flagSets = {
  'no flags': {},
  'the recommended flags': RECOMMENDED_FLAGS,
  'a policy for each statement': { ...RECOMMENDED_FLAGS, '@aws-cdk/aws-lambda:createNewPoliciesWithAddToRolePolicy': true },
};
const roles = {
  'our role': () => undefined,
  'a role in the stack': (stack) => new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') }),
  'an imported role': (stack) => iam.Role.fromRoleArn(stack, 'Role', 'arn:aws:iam::111111111111:role/theirs'),
};

describe('the resource comes after every policy', () => {
  for (const [flags, context] of Object.entries(flagSets)) {
    for (const [name, role] of Object.entries(roles)) {
      it(`with ${name} and ${flags}`, () => {
        const stack = newStack({ context });
        const vpc = new ec2.Vpc(stack, 'Vpc', { gatewayEndpoints: { S3: { service: ec2.GatewayVpcEndpointAwsService.S3 } } });
        const site = deploy(stack, { role: role(stack), vpc, distribution: distribution(stack, 'E1') });
        site.addSource(ours.Source.bucket(imported(stack), 'late.zip'));
        new kms.Key(stack, 'Key').grantDecrypt(site.handlerRole);
        const json = template(stack);

        const before = prerequisites(json, only(json, DEPLOYMENT).id);
        const needed = [POLICY, 'AWS::S3::BucketPolicy', 'AWS::Lambda::EventInvokeConfig', 'AWS::EC2::VPCEndpoint']
          .flatMap((type) => ofType(json, type));
        assert.equal(ofType(json, POLICY).length, name === 'our role' ? 6 : 5);
        assert.deepEqual(needed.filter(({ id }) => !before.has(id)), []);

        const granting = (action) => ofType(json, POLICY).find((policy) => JSON.stringify(policy).includes(action)).id;
        assert.ok(prerequisites(json, functions(json).handler.id).has(granting('ec2:CreateNetworkInterface')));
        assert.ok(prerequisites(json, only(json, 'AWS::Lambda::EventInvokeConfig').id).has(granting('lambda:InvokeFunction')));
      });
    }
  }
});

describe("S3's rights do not wait for CloudFront", () => {
  for (const count of [1, 3]) {
    it(`with ${count} on the provider`, () => {
      const stack = newStack();
      ours.BucketDeploymentProvider.forStack(stack);
      const origin = cdk.aws_cloudfront_origins.S3BucketOrigin.withOriginAccessControl(new s3.Bucket(stack, 'Bucket', { encryption: s3.BucketEncryption.KMS }));
      const cdn = new cloudfront.Distribution(stack, 'Cdn', { defaultBehavior: { origin } });
      Array.from({ length: count }, (_, index) => deploy(stack, { distribution: cdn }, { id: `Site${index}` }));
      const json = template(stack);
      const waiting = policies(json).filter(({ id }) => prerequisites(json, id).has(only(json, 'AWS::CloudFront::Distribution').id));
      assert.deepEqual(waiting.flatMap(statementsOf).flatMap(({ Action }) => Action), ['cloudfront:CreateInvalidation', 'cloudfront:GetInvalidation']);
    });
  }
});

describe('old rights last until cleanup', () => {
  const base = (stack) => ({
    destinationBucket: imported(stack, 'one'),
    sources: [ours.Source.bucket(imported(stack, 'builds'), '1.zip')],
    distribution: distribution(stack, 'E0'),
  });
  const changes = {
    bucket: (stack) => ({ destinationBucket: imported(stack, 'two') }),
    prefix: () => ({ destinationKeyPrefix: 'app' }),
    'source bucket': (stack) => ({ sources: [ours.Source.bucket(imported(stack, 'other'), '1.zip')] }),
    distribution: (stack) => ({ distribution: distribution(stack, 'E1') }),
  };
  for (const [name, change] of Object.entries(changes)) {
    it(`since another ${name} brings a new policy under a new name`, () => {
      const [before, after] = [base, (stack) => ({ ...base(stack), ...change(stack) })].map((props) =>
        policyNamed(synth(props), name === 'distribution' ? 'SiteInvalidation' : 'SiteAccess'));
      assert.notEqual(after.id, before.id);
      assert.notDeepEqual(after.Properties.PolicyName, before.Properties.PolicyName);
    });
  }

  it('and a new release changes the resource alone, which hotswap needs', () => {
    const [before, after] = ['one', 'two'].map((release) => synth(() => ({ sources: [ours.Source.data('a.txt', release)] })));
    const changed = Object.keys({ ...before.Resources, ...after.Resources })
      .filter((id) => JSON.stringify(before.Resources[id]) !== JSON.stringify(after.Resources[id]));
    assert.deepEqual(changed, [only(after, DEPLOYMENT).id]);
  });

  it('since a deployment that leaves a shared provider edits no policy', () => {
    const build = (ids) => {
      const stack = newStack();
      const provider = new ours.BucketDeploymentProvider(stack, 'Provider');
      ids.forEach((id) => deploy(stack, { provider, destinationBucket: imported(stack, id.toLowerCase()) }, { id }));
      return template(stack);
    };
    const before = build(['Stays', 'Goes']);
    const leaving = policyNamed(before, 'GoesAccess').id;
    assert.deepEqual(ofType(build(['Stays']), POLICY), ofType(before, POLICY).filter(({ id }) => !id.startsWith('Goes')));
    assert.ok(prerequisites(before, ofType(before, DEPLOYMENT)[1].id).has(leaving));
  });
});

describe('there is no cycle', () => {
  const origin = (bucket) => ({ origin: cdk.aws_cloudfront_origins.S3BucketOrigin.withOriginAccessControl(bucket) });
  const ordered = (json, first, second) => {
    const [before, after] = [first, second].map((id) => ofType(json, DEPLOYMENT).find((each) => each.id.startsWith(id)).id);
    assert.ok(prerequisites(json, after).has(before));
  };

  it('for an encrypted site behind CloudFront', () => {
    const json = synth((stack) => {
      const bucket = new s3.Bucket(stack, 'Bucket', { encryption: s3.BucketEncryption.KMS, enforceSSL: true });
      return { distribution: new cloudfront.Distribution(stack, 'Cdn', { defaultBehavior: origin(bucket) }), earlyCompletion: true };
    });
    assert.ok(prerequisites(json, only(json, DEPLOYMENT).id).has(only(json, 'AWS::CloudFront::Distribution').id));
  });

  it("when a VPC endpoint admits the function's security group", () => {
    const stack = newStack();
    const vpc = new ec2.Vpc(stack, 'Vpc');
    const endpoint = vpc.addInterfaceEndpoint('Stacks', { service: ec2.InterfaceVpcEndpointAwsService.CLOUDFORMATION, open: false });
    endpoint.connections.allowDefaultPortFrom(deploy(stack, { vpc, reporterInVpc: true }).provider.handler);
    const json = template(stack);
    assert.ok(prerequisites(json, only(json, DEPLOYMENT).id).has(only(json, 'AWS::EC2::SecurityGroupIngress').id));
  });

  it('for an encrypted bucket and a role by ARN, in a stack without an env', () => {
    const json = synth((stack) => ({
      destinationBucket: new s3.Bucket(stack, 'Bucket', { encryption: s3.BucketEncryption.KMS }),
      role: roles['an imported role'](stack),
    }));
    const before = prerequisites(json, only(json, DEPLOYMENT).id);
    for (const admission of [only(json, 'AWS::KMS::Key'), only(json, 'AWS::S3::BucketPolicy')]) {
      assert.ok(before.has(admission.id) && JSON.stringify(admission).includes('role/theirs'));
    }
  });

  it('when the deployment depends on a bucket policy that names its role', () => {
    const stack = newStack();
    const site = deploy(stack);
    const bucket = bucketOf(stack);
    bucket.addToResourcePolicy(new iam.PolicyStatement({ actions: ['s3:PutObject'], principals: [site.handlerRole], resources: [bucket.arnForObjects('*')] }));
    site.node.addDependency(bucket);
    const json = template(stack);
    assert.ok(prerequisites(json, only(json, DEPLOYMENT).id).has(only(json, 'AWS::S3::BucketPolicy').id));
  });

  it("when one deployment uses another's results, and its provider", () => {
    const stack = newStack();
    const first = deploy(stack, { extract: false }, { id: 'First' });
    const second = deploy(stack, {
      provider: first.provider,
      sources: [ours.Source.bucket(first.deployedBucket, cdk.Fn.select(0, first.objectKeys))],
      destinationBucket: first.deployedBucket,
      distribution: new cloudfront.Distribution(stack, 'Cdn', { defaultBehavior: origin(first.deployedBucket) }),
    }, { id: 'Second' });
    second.node.addDependency(first);
    ordered(template(stack), 'First', 'Second');
  });

  it('when two deployments with one role are put in order', () => {
    const stack = newStack();
    const role = roles['a role in the stack'](stack);
    const first = deploy(stack, { role }, { id: 'First' });
    deploy(stack, { role }, { id: 'Second' }).node.addDependency(first);
    ordered(template(stack), 'First', 'Second');
  });

  for (const shared of ['provider', 'role']) {
    it(`when the ${shared} is in another stack, whose resources stay as they are`, () => {
      const build = () => {
        const stack = newStack({ context: RECOMMENDED_FLAGS });
        return [stack, shared === 'role' ? roles['a role in the stack'](stack) : new ours.BucketDeploymentProvider(stack, 'Provider')];
      };
      const [stack, value] = build();
      const user = new cdk.Stack(stack.node.root, 'User');
      deploy(user, { [shared]: value, destinationBucket: new s3.Bucket(user, 'Bucket', { encryption: s3.BucketEncryption.KMS }) });
      assert.deepEqual(template(stack).Resources, template(build()[0]).Resources);
      const json = template(user);
      assert.ok(prerequisites(json, only(json, DEPLOYMENT).id).has(policyNamed(json, 'SiteAccess').id));
    });
  }

  it("when another account's bucket and key must admit the role", () => {
    const storage = newStack({ env: { account: '111111111111', region: 'us-east-1' } });
    const user = new cdk.Stack(storage.node.root, 'User', { env: { account: '222222222222', region: 'us-east-1' } });
    deploy(user, {
      destinationBucket: new s3.Bucket(storage, 'Bucket', { bucketName: 'theirs', encryption: s3.BucketEncryption.KMS }),
      role: iam.Role.fromRoleArn(user, 'Role', 'arn:aws:iam::222222222222:role/deployer'),
    });
    assert.match(JSON.stringify(only(template(storage), 'AWS::S3::BucketPolicy')), /s3:PutObject.*role\/deployer/);
    assert.match(JSON.stringify(only(template(storage), 'AWS::KMS::Key')), /kms:GenerateDataKey.*role\/deployer/);
    assert.deepEqual(user.dependencies, [storage]);
  });
});
