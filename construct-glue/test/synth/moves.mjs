import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { allows, policiesOf } from './deployed.mjs';
import { bucketOf, cdk, deploy, imported, newStack, ours, s3, synth, template, warnings } from './support.mjs';

const parameter = (stack) => (stack.node.tryFindChild('Where') ?? new cdk.CfnParameter(stack, 'Where')).valueAsString;
const writing = (json, parameters) =>
  policiesOf(json, 'handler', parameters).find(({ document }) => JSON.stringify(document).includes('s3:DeleteObject'));

describe('a move that only a token shows replaces the policy, through its description', () => {
  const cases = {
    "an imported bucket's name": (stack) => ({ destinationBucket: s3.Bucket.fromBucketName(stack, `In${stack.node.children.length}`, parameter(stack)) }),
    "the name of the stack's bucket": (stack) => ({ destinationBucket: new s3.Bucket(stack, `In${stack.node.children.length}`, { bucketName: parameter(stack) }) }),
    'the prefix': (stack) => ({ destinationKeyPrefix: `previews/${parameter(stack)}` }),
  };
  for (const [name, props] of Object.entries(cases)) {
    for (const count of [1, 3]) {
      it(`for ${name}, with ${count} on the provider`, () => {
        const stack = newStack();
        ours.BucketDeploymentProvider.forStack(stack);
        Array.from({ length: count }, (_, index) => deploy(stack, props(stack), { id: `Site${index}` }));
        const [before, after] = ['one', 'two'].map((Where) => writing(template(stack), { Where }));
        assert.ok(before.isManaged);
        assert.notEqual(after.description, before.description);
      });
    }
  }
});

describe('a move to a bucket of the same logical id replaces the policy', () => {
  it("when the stack's bucket is renamed", () => {
    const id = (bucketName) => writing(synth((stack) => ({ destinationBucket: new s3.Bucket(stack, 'Bucket', { bucketName }) }))).id;
    assert.notEqual(id('one'), id('two'));
  });

  it('when that is in another stack', () => {
    const ids = (name) => Object.keys(synth((stack) => ({ destinationBucket: bucketOf(new cdk.Stack(stack.node.root, name)) })).Resources);
    assert.notDeepEqual(ids('One').filter((id) => id.startsWith('SiteAccess')), ids('Two').filter((id) => id.startsWith('SiteAccess')));
  });
});

describe('a prefix with a token may delete under its own value alone', () => {
  const cases = [
    ['previews/TOKEN', '1', 'previews/1/a', 'previews/10/a'],
    ['previews/TOKEN', '1/', 'previews/1/a', 'previews/2/a'],
    ['TOKEN/site', '1', '1/site/a', '2/site/a'],
    ['TOKEN/', 'a', 'a/a', 'b/a'],
    ['TOKEN', '', 'a'],
    ['TOKEN', '/', 'a'],
  ];
  for (const [prefix, Where, own, other] of cases) {
    it(`${prefix} with ${JSON.stringify(Where)}`, async () => {
      const json = synth((stack) => ({
        destinationBucket: imported(stack),
        destinationKeyPrefix: prefix.replace('TOKEN', parameter(stack)),
        retainOnDelete: false,
      }));
      const held = policiesOf(json, 'handler', { Where });
      assert.ok(await allows(held, 's3:DeleteObject', `arn:aws:s3:::shared/${own}`));
      assert.ok(!other || !(await allows(held, 's3:DeleteObject', `arn:aws:s3:::shared/${other}`)));
    });
  }
});

describe("retainOnDelete: false on the stack's own bucket", () => {
  const removalPolicy = cdk.RemovalPolicy.DESTROY;
  const claimed = { destinationKeyPrefix: cdk.Aws.REGION };
  const warned = (bucket, props) => {
    const stack = newStack();
    deploy(stack, { destinationBucket: new s3.Bucket(stack, 'Bucket', bucket), retainOnDelete: false, ...props });
    return warnings(stack).join();
  };

  it('warns where the destroy will fail', () => {
    assert.match(warned({ removalPolicy }), /cannot empty Stack\/Bucket .* ownership tag .* autoDeleteObjects/);
    assert.match(warned({ removalPolicy, versioned: true }, claimed), /keeps old versions/);
  });

  it('is silent where it will not', () => {
    assert.equal(warned({}), '');
    assert.equal(warned({ removalPolicy, autoDeleteObjects: true }), '');
    assert.equal(warned({ removalPolicy }, claimed), '');
  });
});
