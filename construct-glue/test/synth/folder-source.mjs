import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { allows, filledIn, policiesOf } from './deployed.mjs';
import { DEPLOYMENT, bucketOf, cdk, imported, only, ours, s3, synth } from './support.mjs';

const parameter = (stack, name = 'Prefix') => new cdk.CfnParameter(stack, name).valueAsString;
const fromBuilds = (prefix) => synth((stack) => ({ sources: [ours.FolderSource.bucket(imported(stack, 'builds'), prefix(stack))] }));
const keyOf = (json, parameters) => filledIn(json, only(json, DEPLOYMENT).Properties.SourceObjectKeys[0], parameters);

describe('FolderSource', () => {
  const keys = [['', '/'], ['/', '/'], ['staging', 'staging/'], ['staging/', 'staging/'], ['a//b', 'a//b/']];

  it('ends the key in one slash', () => {
    for (const [prefix, key] of [[undefined, '/'], ...keys]) {
      assert.equal(keyOf(fromBuilds(() => prefix)), key);
    }
  });

  it('does the same for the value of a token', () => {
    const json = fromBuilds(parameter);
    assert.deepEqual(keys.map(([Prefix]) => [Prefix, keyOf(json, { Prefix })]), keys);
  });

  for (const [name, prefix, inside, outside] of [
    ['a folder', () => 'staging', 'builds/staging/a/b.js', 'builds/staging2/a.js'],
    ['a bucket', () => '/', 'builds/a.js', 'builds2/a.js'],
    ['a folder with a token, as far as it is known', (stack) => `site/${parameter(stack)}`, 'builds/site/previous/a.js', 'builds/other/a.js'],
  ]) {
    it(`may list the bucket and read ${name}`, async () => {
      const held = policiesOf(fromBuilds(prefix));
      const requests = [['s3:ListBucket', 'builds'], ['s3:GetObject', inside], ['s3:GetObject', outside], ['s3:PutObject', inside]];
      const answers = await Promise.all(requests.map(([action, path]) => allows(held, action, `arn:aws:s3:::${path}`)));
      assert.deepEqual(answers, [true, true, false, false]);
    });
  }

  const within = (source, destinationKeyPrefix) => () =>
    synth((stack) => ({ sources: [ours.FolderSource.bucket(bucketOf(stack), source)], destinationKeyPrefix }));

  it('is refused where it overlaps the destination', () => {
    for (const [source, destination] of [['a', 'a/'], ['a', 'a/b'], ['a/b', 'a'], ['', 'a'], ['a', undefined], ['a', '/'], ['a', `a/${cdk.Aws.REGION}`]]) {
      assert.throws(within(source, destination), /the source folder ".*\/" overlaps the destination/, `${source} into ${destination}`);
    }
    const byTwoNames = (stack) => ({
      sources: [ours.FolderSource.bucket(imported(stack, 'site'), 'a')],
      destinationBucket: new s3.Bucket(stack, 'Own', { bucketName: 'site' }),
    });
    assert.throws(() => synth(byTwoNames), /the source folder "a\/" overlaps the destination "\/"/);
  });

  it('may lie beside the destination, or where only the handler can tell', () => {
    for (const [source, destination] of [['app', 'app2'], ['app2', 'app'], ['a/b', 'a/c'], ['a', cdk.Aws.REGION]]) {
      assert.equal(keyOf(within(source, destination)()), `${source}/`);
    }
  });
});
