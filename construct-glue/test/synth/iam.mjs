import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  cdk, distribution, ec2, iam, imported, kms, lambda, ofType, only, ours, s3, synth, text,
} from './support.mjs';

function statements(json) {
  return ofType(json, 'AWS::IAM::Policy').flatMap((policy) => policy.Properties.PolicyDocument.Statement);
}

/** Every action that is granted, with its resources. */
function rights(json) {
  const found = {};
  for (const { Action, Resource } of statements(json)) {
    for (const action of [Action].flat()) {
      const resources = [Resource].flat().map((each) => text(each).replace(/SiteProvider[0-9a-f]{8}/, ''));
      found[action] = [...(found[action] ?? []), ...resources].sort();
    }
  }
  return found;
}

/** The rights of a deployment without sources. */
const rightsOf = (props) => rights(synth((stack) => ({ sources: [], ...props(stack) })));

describe('the role', () => {
  it('has exactly these rights for a prefix of an own bucket', () => {
    const json = synth((stack) => ({
      sources: [ours.Source.bucket(imported(stack, 'builds'), 'site.zip')],
      destinationKeyPrefix: 'app',
      distribution: distribution(stack, 'E1'),
      invalidations: [{ distribution: distribution(stack, 'E2') }],
    }));
    const source = ['arn:aws:s3:::builds', 'arn:aws:s3:::builds/*'];
    const objects = ['<Bucket.Arn>/app/*'];
    const distributions = ['E1', 'E2'].map((id) => `arn:aws:cloudfront::<AWS::AccountId>:distribution/${id}`);
    assert.deepEqual(rights(json), {
      's3:GetBucket*': source,
      's3:GetObject*': source,
      's3:List*': source,
      's3:GetBucketTagging': ['<Bucket.Arn>'],
      's3:ListBucket': ['<Bucket.Arn>'],
      's3:ListBucketMultipartUploads': ['<Bucket.Arn>'],
      's3:AbortMultipartUpload': objects,
      's3:DeleteObject': objects,
      's3:GetObject': objects,
      's3:GetObjectTagging': objects,
      's3:ListMultipartUploadParts': objects,
      's3:PutObject': objects,
      'cloudformation:DescribeStacks': ['<AWS::StackId>'],
      'cloudformation:ListStackResources': ['<AWS::StackId>'],
      'cloudfront:CreateInvalidation': distributions,
      'cloudfront:GetInvalidation': distributions,
      'lambda:InvokeFunction': ['<Handler.Arn>', '<Reporter.Arn>'],
      'logs:CreateLogStream': ['<Logs.Arn>'],
      'logs:PutLogEvents': ['<Logs.Arn>'],
    });
  });

  it('may write markers and look at other stacks where it claims', () => {
    const found = rightsOf((stack) => ({ destinationBucket: imported(stack) }));
    for (const action of ['s3:PutBucketTagging', 's3:TagResource', 's3:UntagResource']) {
      assert.deepEqual(found[action], ['arn:aws:s3:::shared']);
    }
    assert.deepEqual(found['cloudformation:DescribeStacks'], ['arn:aws:cloudformation:*:<AWS::AccountId>:stack/*']);
  });

  it('may delete only where something can be deleted', () => {
    const deletes = (props) => rightsOf(() => ({ destinationKeyPrefix: 'app', ...props }))['s3:DeleteObject'];
    assert.equal(deletes({ prune: false }), undefined);
    assert.deepEqual(deletes({ pruneScope: ours.PruneScope.DEPLOYED }), ['<Bucket.Arn>/app/*']);
    assert.deepEqual(deletes({ prune: false, retainOnDelete: false }), ['<Bucket.Arn>/*']);
  });

  it('may set ACLs and tags when the deployment does', () => {
    const all = ['<Bucket.Arn>/*'];
    assert.deepEqual(rightsOf(() => ({ accessControl: s3.BucketAccessControl.PRIVATE }))['s3:PutObjectAcl'], all);
    assert.deepEqual(rightsOf(() => ({ rules: [{ match: ['*'], tags: { a: 'b' } }] }))['s3:PutObjectTagging'], all);
    assert.deepEqual(rightsOf(() => ({ extract: false }))['s3:PutObjectTagging'], all);
  });

  const patterns = [
    ['/', '*'],
    ['app/', 'app/*'],
    ['/app', '/app/*'],
    ['a*b?${c}', 'a${*}b${?}${$}{c}/*'],
    [`builds/v${cdk.Aws.REGION}/site`, 'builds/v*'],
    [`builds/${cdk.Token.asNumber({ Ref: 'AWS::AccountId' })}`, 'builds/*'],
    [cdk.Aws.REGION, '*'],
    [`/${cdk.Aws.REGION}`, '*'],
  ];
  for (const [index, [destinationKeyPrefix, pattern]] of patterns.entries()) {
    it(`writes to ${pattern} (${index})`, () => {
      assert.deepEqual(rightsOf(() => ({ destinationKeyPrefix }))['s3:PutObject'], [`<Bucket.Arn>/${pattern}`]);
    });
  }

  it('may use the keys of both buckets', () => {
    const encrypted = (stack, id) => new s3.Bucket(stack, id, { encryptionKey: new kms.Key(stack, `${id}Key`) });
    const found = rightsOf((stack) => ({
      sources: [ours.Source.bucket(encrypted(stack, 'From'), 'site.zip')],
      destinationBucket: encrypted(stack, 'To'),
    }));
    assert.deepEqual(found['kms:Decrypt'], ['<FromKey.Arn>', '<ToKey.Arn>']);
    assert.deepEqual(found['kms:GenerateDataKey'], ['<ToKey.Arn>']);
  });

  it('may use a named key, and through an alias only for the destination', () => {
    const statement = (serverSideEncryptionAwsKmsKeyId) =>
      statements(synth(() => ({ serverSideEncryptionAwsKmsKeyId, destinationKeyPrefix: 'app' })))
        .find(({ Action }) => Action.includes('kms:GenerateDataKey'));
    const id = '1234abcd-12ab-34cd-56ef-1234567890ab';
    const arn = `arn:aws:kms:us-east-1:111111111111:key/${id}`;
    assert.equal(statement(arn).Resource, arn);
    assert.equal(text(statement(id).Resource), `arn:aws:kms:<AWS::Region>:<AWS::AccountId>:key/${id}`);
    const { Resource, Condition } = statement('alias/site');
    assert.equal(Resource, '*');
    assert.deepEqual(Condition.StringLike['kms:EncryptionContext:aws:s3:arn'].map(text), ['<Bucket.Arn>', '<Bucket.Arn>/app/*']);
  });

  it('may read earlier versions of a layer', () => {
    const arn = 'arn:aws:lambda:us-east-1:111111111111:layer:site';
    const found = rightsOf((stack) => ({ sourceLayers: [lambda.LayerVersion.fromLayerVersionArn(stack, 'Layer', `${arn}:7`)] }));
    assert.deepEqual(found['lambda:GetLayerVersion'], [`${arn}:*`]);
  });

  it('cannot bring a deleted log group back, in a VPC either', () => {
    const json = synth((stack) => ({ vpc: new ec2.Vpc(stack, 'Vpc') }));
    assert.equal(only(json, 'AWS::Logs::LogGroup').DeletionPolicy, 'Delete');
    assert.equal(only(json, 'AWS::IAM::Role').Properties.ManagedPolicyArns, undefined);
    assert.equal(rights(json)['logs:CreateLogGroup'], undefined);
    assert.deepEqual(rights(json)['ec2:CreateNetworkInterface'], ['*']);
  });
});

describe('a role of your own', () => {
  it("gets the same rights, among them the tag read without which the CDK's departing handler deletes", () => {
    const json = synth((stack) => ({ role: iam.Role.fromRoleName(stack, 'Role', 'theirs') }));
    assert.deepEqual(rights(json), rights(synth()));
    assert.deepEqual(rights(json)['s3:GetBucketTagging'], ['<Bucket.Arn>']);
    assert.deepEqual(ofType(json, 'AWS::IAM::Role'), []);
  });

  it('gets policies whose names differ from stack to stack', () => {
    const json = synth((stack) => ({ role: iam.Role.fromRoleName(stack, 'Role', 'theirs') }));
    const names = ofType(json, 'AWS::IAM::Policy').map((policy) => text(policy.Properties.PolicyName));
    assert.equal(new Set(names).size, 2);
    names.forEach((name) => assert.match(name, /AWS::StackId/));
  });

  it('is left alone if it is immutable', () => {
    const json = synth((stack) => ({ role: iam.Role.fromRoleName(stack, 'Role', 'theirs', { mutable: false }) }));
    assert.deepEqual(Object.values(json.Resources).filter(({ Type }) => /IAM|Policy/.test(Type)), []);
  });

  it('can be precreated with customizeRoles', () => {
    const json = synth((stack) => {
      const provider = only(synth(), 'AWS::IAM::Role').id.match(/^SiteProvider[0-9a-f]{8}/)[0];
      iam.Role.customizeRoles(stack, { usePrecreatedRoles: { [`Stack/${provider}/Role`]: 'precreated' } });
      return {};
    });
    assert.deepEqual(Object.values(json.Resources).filter(({ Type }) => /IAM/.test(Type)), []);
  });
});
