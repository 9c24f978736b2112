import assert from 'node:assert/strict';
import { it } from 'node:test';
import { waitUntilStackCreateComplete, waitUntilStackDeleteComplete } from '@aws-sdk/client-cloudformation';
import { folder } from '../files.mjs';
import { describeInCloud } from './cloud.mjs';

export const describeMany = () => describeInCloud('many deployments on one provider', (cloud) => {
  const page = (...prefixes) => Object.fromEntries(prefixes.map((prefix) => [`${prefix}/index.html`, 'page']));
  const context = { source: folder({ 'index.html': 'page' }), teams: 'a,b,c' };
  const waiter = () => ({ client: cloud.cloudformation, minDelay: 1, maxDelay: 1, maxWaitTime: 120 });
  const parameters = (bucket, prefix) => ['--parameters', `Teams:Bucket=${bucket}`, '--parameters', `Teams:Prefix=${prefix}`];

  it('deploy under merged policies, and previews under none of their own', async () => {
    await Promise.all(['teams', 'first', 'second', 'previews'].map((Bucket) => cloud.s3.createBucket({ Bucket })));
    await cloud.deploy('many', context, '--all', ...parameters('first', 'one'));

    assert.deepEqual(await cloud.files('teams'), page('a', 'b', 'c', 'one'));
    assert.deepEqual(await cloud.files('first'), page('site'));
    assert.deepEqual(await cloud.files('previews'), page('previews/1', 'previews/2'));
    assert.equal(Object.keys((await cloud.stack('preview-1')).physicalIds).length, 1);
  });

  it('clean up after a move that only parameters show', async () => {
    await cloud.deploy('many', context, 'Teams', ...parameters('second', 'two'));

    assert.deepEqual(await cloud.files('teams'), page('a', 'b', 'c', 'two'));
    assert.deepEqual([await cloud.files('first'), await cloud.markers('first')], [{}, []]);
    assert.deepEqual(await cloud.files('second'), page('site'));
  });

  it('clean up after one that leaves', async () => {
    await cloud.deploy('many', { ...context, teams: 'a,b' }, 'Teams');
    assert.deepEqual(await cloud.files('teams'), page('a', 'b', 'two'));
  });

  it("remove a preview with its stack, and leave the others'", async () => {
    await cloud.cloudformation.deleteStack({ StackName: 'preview-1' });
    await waitUntilStackDeleteComplete(waiter(), { StackName: 'preview-1' });
    assert.deepEqual(await cloud.files('previews'), page('previews/2'));
  });

  it('are refused a preview outside the granted pattern, which the check of each step sees', async () => {
    const Properties = {
      ServiceToken: { 'Fn::ImportValue': 'previews-ServiceToken' },
      ServiceTimeout: 15,
      DestinationBucketName: 'previews',
      Files: { 'index.html': 'page' },
      Prune: false,
    };
    const StackName = 'preview-root';
    const TemplateBody = JSON.stringify({ Resources: { Site: { Type: 'Custom::CDKBucketDeployment', Properties } } });
    await cloud.cloudformation.createStack({ StackName, TemplateBody, DisableRollback: true });
    await assert.rejects(waitUntilStackCreateComplete(waiter(), { StackName }), /CREATE_FAILED/);

    assert.match((await cloud.denials()).join(), /s3:PutObject on arn:aws:s3:::previews\/index.html/);
    assert.deepEqual(await cloud.files('previews'), page('previews/2'));
  });
});
