import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ENV, allows, policiesOf, stackArn } from './deployed.mjs';
import {
  DEPLOYMENT, cdk, deploy, distribution, iam, imported, newStack, ofType, only, ours, policies, prerequisites, s3, statementsOf, template,
  warnings,
} from './support.mjs';

const Provider = ours.BucketDeploymentProvider;

function sharedStack({ grants = true, env = ENV } = {}) {
  const stack = newStack({ id: 'Shared', env, context: { '@aws-cdk/core:defaultCrossStackReferences': 'strong' } });
  const bucket = new s3.Bucket(stack, 'Bucket', { bucketName: 'site', encryption: s3.BucketEncryption.KMS });
  const [builds, cdn] = [imported(stack, 'builds'), distribution(stack, 'E1')];
  const provider = new Provider(stack, 'Provider', { readableStacks: ['preview-*'] });
  if (grants) {
    provider.grantDestination(bucket, 'previews/*');
    provider.grantSource(builds);
    provider.grantInvalidation(cdn);
  }
  const preview = (props = () => ({}), name = 'preview-1') => {
    const user = new cdk.Stack(stack.node.root, name, { env });
    const sources = [ours.Source.data('a.txt', 'a'), ours.Source.bucket(builds, 'site.zip')];
    const destination = { destinationBucket: bucket, destinationKeyPrefix: 'previews/1', retainOnDelete: false };
    deploy(user, { provider, sources, distribution: cdn, ...destination, ...props(user) });
    return user;
  };
  return { stack, provider, bucket, preview };
}

const types = (stack) => Object.values(template(stack).Resources).map(({ Type }) => Type);

describe('a provider that is granted a prefix pattern once', () => {
  for (const [name, env] of [['with an env', ENV], ['without an env', {}]]) {
    it(`leaves a preview stack ${name} with one resource and no warning`, () => {
      const { preview } = sharedStack({ env });
      const parameter = (user) => ({ destinationKeyPrefix: `previews/${new cdk.CfnParameter(user, 'Number').valueAsString}` });
      for (const user of [preview(), preview(parameter, 'preview-2')]) {
        assert.deepEqual(types(user), [DEPLOYMENT]);
        assert.deepEqual(warnings(user), []);
      }
    });
  }

  it('has the rights that previews need, and none outside the pattern', async () => {
    const json = template(sharedStack().stack);
    const held = policiesOf(json);
    assert.ok(await allows(held, 's3:DeleteObject', 'arn:aws:s3:::site/previews/7/a.txt'));
    assert.ok(await allows(held, 's3:GetObject', `arn:aws:s3:::cdk-hnb659fds-assets-${ENV.account}-${ENV.region}/a.zip`));
    assert.ok(await allows(held, 'cloudformation:DescribeStacks', stackArn('preview-7')));
    assert.ok(await allows(policiesOf(json, 'reporter'), 's3:AbortMultipartUpload', 'arn:aws:s3:::site/previews/7/a.txt'));
    assert.ok(!(await allows(held, 's3:PutObject', 'arn:aws:s3:::site/index.html')));
    assert.ok(!(await allows(held, 'cloudformation:DescribeStacks', stackArn('payroll'))));
  });

  const beyond = {
    'another prefix': [() => ({ destinationKeyPrefix: 'previews-old' }), undefined, 's3:PutObject'],
    'another distribution': [(user) => ({ distribution: distribution(user, 'E2') }), undefined, 'cloudfront:CreateInvalidation'],
    'an ACL': [() => ({ accessControl: s3.BucketAccessControl.PRIVATE }), undefined, 's3:PutObjectAcl'],
    'a stack that it may not read': [undefined, 'other', 'cloudformation:DescribeStacks'],
  };
  for (const [name, [props, stackName, action]] of Object.entries(beyond)) {
    it(`still gets the rights for ${name}, with a warning`, () => {
      const user = sharedStack().preview(props, stackName);
      const actions = policies(template(user)).flatMap(statementsOf).flatMap(({ Action }) => Action);
      assert.ok(actions.includes(action) && !actions.includes('s3:ListBucket'));
      assert.match(warnings(user).join(), /adds policies to the role Shared\/Provider/);
    });
  }

  it('makes deployments of its own stack wait for the grant', () => {
    const stack = newStack();
    const provider = Provider.forStack(stack);
    provider.grantDestination(imported(stack));
    deploy(stack, { destinationBucket: stack.node.findChild('Imported-shared') });
    const json = template(stack);
    const ready = prerequisites(json, only(json, DEPLOYMENT).id);
    const awaited = policies(json).filter(({ id }) => ready.has(id)).map(({ id }) => id.match(/Grant\d|Runtime|Site/)[0]);
    assert.deepEqual(awaited, ['Runtime', 'Grant1', 'Grant2']);
  });

  it('refuses a pattern that names no folder', () => {
    const { provider, bucket } = sharedStack();
    assert.throws(() => provider.grantDestination(bucket, 'previews/'), /must end in "\*"/);
  });
});

describe('a preview that is synthesized alone warns that it adds to', () => {
  it("the role of another stack's provider", () => {
    assert.match(warnings(sharedStack({ grants: false }).preview()).join(), /adds policies to the role .*grantDestination/);
  });

  it('an imported role', () => {
    const stack = newStack();
    deploy(stack, { role: iam.Role.fromRoleName(stack, 'Role', 'shared') });
    assert.match(warnings(stack).join(), /adds policies to the role Stack\/Role/);
  });
});

describe('an exported provider', () => {
  const importing = (name) => {
    const stack = newStack({ env: ENV });
    const provider = Provider.fromExport(stack, 'Provider', name);
    deploy(stack, { provider, destinationBucket: imported(stack), distribution: distribution(stack, 'E1') });
    return { stack, provider };
  };

  it('serves another app, whose stack is one resource', () => {
    const { stack: shared, provider } = sharedStack();
    provider.exportAs('previews');
    const { Outputs, Resources } = template(shared);
    const { stack } = importing('previews');
    const { ServiceToken } = only(template(stack), DEPLOYMENT).Properties;
    const exported = Object.values(Outputs).find(({ Export }) => Export.Name === ServiceToken['Fn::ImportValue']);
    assert.match(Resources[exported.Value['Fn::GetAtt'][0]].Properties.Description, /deploys files/);
    assert.deepEqual(types(stack), [DEPLOYMENT]);
    assert.deepEqual(warnings(stack), []);
  });

  it('replaces its deployments when the name changes', () => {
    assert.notEqual(...['one', 'two'].map((name) => ofType(template(importing(name).stack), DEPLOYMENT)[0].id));
    assert.throws(() => importing(cdk.Aws.REGION), /exportName cannot be a token/);
  });

  it('takes no grants where it is imported', () => {
    const { stack, provider } = importing('previews');
    assert.throws(() => provider.grantSource(imported(stack, 'builds')), /make them in the stack that exports it/);
  });
});
