import assert from 'node:assert/strict';
import { it } from 'node:test';
import { folder } from '../files.mjs';
import { describeInCloud } from './cloud.mjs';

export const describeSite = () => describeInCloud('a site', (cloud) => {
  const release = (number) => ({ 'index.html': `page ${number}`, [`assets/app-${number}.js`]: `code ${number}` });
  const config = { 'config.json': '{"bucket":"site"}' };
  const context = { memory: 512, prefix: 'one', source: folder(release(1)) };
  const cacheControl = async (Key) => (await cloud.s3.headObject({ Bucket: 'site', Key })).CacheControl;

  const cli = (...args) => cloud.cli(...args, '--stack', 'Site', '--resource', 'Site');
  const changes = ({ code, files }) => [code, ...files.filter(({ action }) => action !== 'spare').map(({ action, key }) => `${action} ${key}`)];

  it('deploys', async () => {
    await cloud.s3.createBucket({ Bucket: 'shared' });
    await cloud.s3.putObject({ Bucket: 'shared', Key: 'other.txt', Body: 'not ours' });
    await cloud.deploy('site', context);

    assert.deepEqual(await cloud.files('site'), { ...release(1), ...config });
    assert.equal(await cacheControl('index.html'), 'no-cache');
    assert.equal(await cacheControl('assets/app-1.js'), 'public, max-age=31536000, immutable');
    assert.deepEqual(await cloud.files('shared'), { 'other.txt': 'not ours', 'one/region.txt': 'us-east-1' });
    assert.match((await cloud.markers('site')).join(), /^aws-cdk:cr-owned:[0-9a-f]{8}$/);
    assert.match((await cloud.markers('shared')).join(), /^aws-cdk:cr-owned:one\/?:[0-9a-f]{8}$/);

    const { outputs } = await cloud.stack('Site');
    assert.equal(outputs.Counts, '3 0 0');
    assert.equal(outputs.Deployed, 'site');
    assert.match(outputs.Warnings, /\*\.absent/);
    assert.match(outputs.Invalidations, /^(InProgress|Completed) \w+,\w+$/);
  });

  it('takes more memory with nothing replaced and nothing written', async () => {
    const { physicalIds } = await cloud.stack('Site');
    const listing = await cloud.listing('site');
    await cloud.deploy('site', Object.assign(context, { memory: 2048 }));

    assert.deepEqual((await cloud.stack('Site')).physicalIds, physicalIds);
    assert.deepEqual(await cloud.listing('site'), listing);
    const [, FunctionName] = Object.entries(physicalIds).find(([id]) => id.includes('Handler'));
    assert.equal((await cloud.lambda.getFunctionConfiguration({ FunctionName })).MemorySize, 2048);
  });

  it("keeps the last release's assets in the next, and cleans up after a move", async () => {
    await cloud.deploy('site', Object.assign(context, { source: folder(release(2)), prefix: 'two' }));

    assert.deepEqual(await cloud.files('site'), { ...release(1), ...release(2), ...config });
    assert.equal((await cloud.stack('Site')).outputs.Counts, '2 1 0');
    assert.deepEqual(await cloud.files('shared'), { 'other.txt': 'not ours', 'two/region.txt': 'us-east-1' });
    assert.match((await cloud.markers('shared')).join(), /^aws-cdk:cr-owned:two\/?:[0-9a-f]{8}$/);
  });

  it('has a history, from which the command line brings back the first release', async () => {
    const { releases } = await cli('history');
    assert.deepEqual(releases.map(({ number, outcome, present }) => [number, outcome, present]), [[2, 'deployed', true], [1, 'deployed', false]]);
    assert.deepEqual(changes(await cli('history', '2')), [0, 'remove assets/app-1.js', 'add assets/app-2.js', 'change index.html']);
    assert.deepEqual(changes(await cli('check')), [0]);

    assert.deepEqual(changes(await cli('rollback', '--yes')), [0, 'change index.html']);
    assert.deepEqual(await cloud.files('site'), { ...release(2), ...release(1), ...config });
    assert.equal(await cacheControl('index.html'), 'no-cache');
    assert.deepEqual(changes(await cli('check')), [4, 'change index.html']);
  });

  it('shows what the next release would change, from the synthesized app', async () => {
    const listing = await cloud.listing('site');
    await cloud.cdk(['synth', '--quiet', '--app', 'node site.js'], { ...context, source: folder(release(3)) });

    assert.deepEqual(changes(await cli('plan', '--cdk-out', cloud.cdkOut)), [0, 'add assets/app-3.js', 'change index.html']);
    assert.deepEqual(await cloud.listing('site'), listing);
  });

  it('is hotswapped, and still keeps the assets of both earlier releases', async () => {
    const stack = await cloud.stack('Site');
    await cloud.cdk(['deploy', '--app', cloud.cdkOut, '--hotswap']);

    assert.deepEqual(await cloud.files('site'), { ...release(1), ...release(2), ...release(3), ...config });
    assert.deepEqual(await cloud.stack('Site'), stack);
  });

  it('is destroyed, leaving what it retains and no claim', async () => {
    const retained = await cloud.files('site');
    await cloud.destroy('site', context);

    await assert.rejects(cloud.stack('Site'), /does not exist/);
    assert.deepEqual(await cloud.files('site'), retained);
    assert.deepEqual(await cloud.files('shared'), { 'other.txt': 'not ours' });
    assert.deepEqual(await cloud.markers('shared'), []);
  });
});
