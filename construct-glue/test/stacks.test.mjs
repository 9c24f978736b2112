// The packages as users get them, with the real `cdk`, against ministack. The steps of a suite build on each other.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, describe, it } from 'node:test';
import { waitUntilStackCreateComplete, waitUntilStackDeleteComplete } from '@aws-sdk/client-cloudformation';
import { describeExample } from './stacks/example.mjs';
import { Cloud, NEWEST_PYTHON_CDK, OLDEST_CDK, TOOLS, folder, installApp, packaged, run, scratch } from './stacks/support.mjs';

let cloud;

before(async () => {
  await installApp();
  cloud = await Cloud.start();
  await cloud.cdk(['bootstrap', 'aws://000000000000/us-east-1']);
});
after(() => cloud?.stop());

/** The handler gets by without some rights, so a stack's success does not show that its policies are enough. */
const assertNothingDenied = async () => assert.deepEqual(await cloud.denials(), []);

describe('a site', () => {
  afterEach(assertNothingDenied);
  const release = (number) => ({ 'index.html': `page ${number}`, [`assets/app-${number}.js`]: `code ${number}` });
  const config = { 'config.json': '{"bucket":"site"}' };
  const context = { memory: 512, prefix: 'one', source: folder(release(1)) };
  const cacheControl = async (Key) => (await cloud.s3.headObject({ Bucket: 'site', Key })).CacheControl;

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

  it('is hotswapped, and still keeps the assets of both earlier releases', async () => {
    const stack = await cloud.stack('Site');
    await cloud.deploy('site', { ...context, source: folder(release(3)) }, '--hotswap');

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

describe('many deployments on one provider', () => {
  afterEach(assertNothingDenied);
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

describeExample(() => cloud);

describe("a stack on the CDK's construct, with retainOnDelete: false", () => {
  afterEach(assertNothingDenied);
  const deployed = { 'web/index.html': 'page', 'web/app.js': 'code' };
  const context = {
    source: folder({ 'index.html': 'page', 'app.js': 'code' }),
    cdkHandler: join(TOOLS, 'cdk-handler'),
    cdkLog: join(scratch, 'cdk-handler.log'),
  };

  /** The events that the CDK's handler has had since the last call. */
  function cdkEvents() {
    const events = readFileSync(context.cdkLog, 'utf8').split('\n').filter(Boolean).sort();
    writeFileSync(context.cdkLog, '');
    return events;
  }

  async function assertFilesInPlace() {
    assert.deepEqual(await cloud.files('owned'), deployed);
    assert.deepEqual(await cloud.files('imported'), deployed);
  }

  it("is deployed by the CDK's handler", async () => {
    await cloud.s3.createBucket({ Bucket: 'imported' });
    await cloud.deploy('migration', context);
    assert.deepEqual(cdkEvents(), ['Create imported', 'Create owned']);
    await assertFilesInPlace();
  });

  it('keeps its files and its tags when the switch rolls back', async () => {
    const markers = await cloud.markers('owned');
    await assert.rejects(cloud.deploy('migrated', { ...context, fail: true }), /function:missing/);

    assert.equal((await cloud.stack('Migration')).status, 'UPDATE_ROLLBACK_COMPLETE');
    const { StackEvents } = await cloud.cloudformation.describeStackEvents({ StackName: 'Migration' });
    const deleted = StackEvents.filter((event) => event.ResourceStatus === 'DELETE_COMPLETE' && event.ResourceType.startsWith('Custom::'));
    assert.deepEqual(deleted.map((event) => event.LogicalResourceId.slice(0, -8)).sort(), ['ToImportedDeployment', 'ToOwnedDeployment']);
    assert.deepEqual(cdkEvents(), []);
    await assertFilesInPlace();
    assert.deepEqual(await cloud.markers('owned'), markers);
    assert.deepEqual(await cloud.markers('imported'), []);
  });

  it("keeps its files when the CDK's handler gets its Delete", async () => {
    await cloud.deploy('migrated', context);
    assert.deepEqual(cdkEvents(), ['Delete imported', 'Delete owned']);
    const { StackEvents } = await cloud.cloudformation.describeStackEvents({ StackName: 'Migration' });
    assert.deepEqual(StackEvents.filter((event) => event.ResourceStatus === 'DELETE_FAILED'), []);
    await assertFilesInPlace();
  });

  it('keeps its files when it switches back', async () => {
    await cloud.deploy('migration', context);
    assert.deepEqual(cdkEvents(), ['Create imported', 'Create owned']);
    await assertFilesInPlace();
    assert.deepEqual(await cloud.markers('imported'), []);
  });

  it("loses them to the CDK's handler where no marker is left, so that the steps above prove something", async () => {
    await cloud.destroy('migration', context);
    assert.deepEqual(await cloud.files('imported'), {});
    assert.deepEqual(await cloud.files('owned'), deployed);
  });
});

describe('the wheel', () => {
  before(() => run('python3', ['-m', 'venv', 'venv']));

  for (const requirement of [OLDEST_CDK, NEWEST_PYTHON_CDK].map((version) => `aws-cdk-lib==${version}`)) {
    it(`synthesizes from Python, with ${requirement}`, async () => {
      await run('venv/bin/pip', ['install', '--quiet', '--no-compile', packaged('.whl'), requirement]);
      const env = { CDK_VALIDATION: 'false', JSII_RUNTIME_PACKAGE_CACHE: 'disabled', TMPDIR: scratch };
      const { stdout } = await run('venv/bin/python', ['python_app.py'], env);

      const resources = Object.values(JSON.parse(stdout).Resources);
      const { Properties } = resources.find(({ Type }) => Type === 'Custom::CDKBucketDeployment');
      assert.equal(Properties.SourceObjectKeys[1], 'build.zip');
      assert.match(JSON.stringify(resources.filter(({ Type }) => Type === 'AWS::IAM::Policy')), /:s3:::builds\/\*/);
      assert.deepEqual([Properties.Rewrite, Properties.MaxDeletes, Properties.WaitForDistributionInvalidation], ['Always', '25%', false]);
      assert.deepEqual(Properties.DistributionId, requirement.endsWith(OLDEST_CDK) ? 'E1' : { Ref: 'Cdn' });
      assert.deepEqual(Properties.Rules.map((rule) => rule.CacheControl), ['no-cache', 'public, max-age=31536000, immutable', 'no-store']);
      assert.equal(Properties.Rules[1].KeepFor, '7d');
      assert.ok(resources.some((resource) => resource.Properties?.MemorySize === 256));
    });
  }
});

describe('the npm package', () => {
  it("gives an ES module our classes and the CDK's by name", async () => {
    const script = "import { BucketDeployment, Source } from 'bucket-deployer-cdk'; console.log(typeof Source.asset, 'uploaded' in BucketDeployment.prototype)";
    assert.equal((await run('node', ['--input-type=module', '--eval', script])).stdout, 'function true\n');
  });
});
