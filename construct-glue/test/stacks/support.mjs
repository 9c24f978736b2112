import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, openSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { CloudFront } from '@aws-sdk/client-cloudfront';
import { CloudWatchLogs } from '@aws-sdk/client-cloudwatch-logs';
import { Lambda } from '@aws-sdk/client-lambda';
import { S3 } from '@aws-sdk/client-s3';

export const CONSTRUCT = fileURLToPath(new URL('../..', import.meta.url));
export const TOOLS = join(CONSTRUCT, '../.tools');
const MANIFEST = JSON.parse(readFileSync(join(CONSTRUCT, 'package.json')));
export const OLDEST_CDK = MANIFEST.peerDependencies['aws-cdk-lib'].replace('^', '');

/** This is pinned apart from npm's newest, which may not be on PyPI yet. */
export const NEWEST_PYTHON_CDK = '2.275.0';

/** A package with the newest version that we test, as `name@version`. */
const newest = (name) => MANIFEST.devDependencies[`${name}-newest`].replace('npm:', '');

/** The packages under test. CONSTRUCT_PACKAGES names a folder with others, such as dist/. */
export function packaged(extension) {
  const folder = resolve(process.env.CONSTRUCT_PACKAGES ?? join(CONSTRUCT, 'build/test'));
  const found = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(extension));
  assert.equal(found.length, 1, `${extension} files in ${folder}`);
  return join(folder, found[0]);
}

export const scratch = mkdtempSync(join(tmpdir(), 'construct-stacks-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

/** Runs a program in the scratch folder. If it fails, the error holds its output. */
export function run(program, args, env = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(AWS|CDK)_/.test(name));
  return promisify(execFile)(program, args, { cwd: scratch, env: { ...Object.fromEntries(inherited), ...env }, maxBuffer: 1 << 26 });
}

/** Writes a folder into the scratch folder and returns its path. */
export function folder(files) {
  const root = mkdtempSync(join(scratch, 'files-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

/** Makes the scratch folder, which is outside the checkout, an app that has installed the tarball. */
export async function installApp() {
  cpSync(join(CONSTRUCT, 'test/app'), scratch, { recursive: true });
  cpSync(join(CONSTRUCT, 'examples/site'), join(scratch, 'example'), { recursive: true });
  const migration = readFileSync(join(scratch, 'migration.ts'), 'utf8');
  writeFileSync(join(scratch, 'migrated.ts'), migration.replace("'aws-cdk-lib/aws-s3-deployment'", "'bucket-deployer-cdk'"));
  writeFileSync(join(scratch, 'package.json'), '{}');
  const flags = readFileSync(join(CONSTRUCT, 'node_modules/aws-cdk-lib-newest/recommended-feature-flags.json'));
  writeFileSync(join(scratch, 'cdk.json'), `{"context": ${flags}}`);

  const peers = ['aws-cdk-lib', 'constructs'].map((name) => newest(name));
  await run('npm', ['install', '--prefer-offline', '--no-audit', packaged('.tgz'), ...peers]);
  const options = ['--strict', '--skipLibCheck', '--module', 'node16', '--target', 'es2022', '--typeRoots', join(CONSTRUCT, 'node_modules/@types'), '--types', 'node'];
  const apps = ['site.ts', 'many.ts', 'migration.ts', 'migrated.ts', 'release-0.1.ts', 'example/app.ts'];
  await run(join(CONSTRUCT, 'node_modules/.bin/tsc'), [...options, ...apps]).catch((error) => {
    throw new Error(error.stdout);
  });
}

const LOG = join(scratch, 'ministack.log');

/** ministack on loopback, with the real `cdk` pointed at it. */
export class Cloud {
  static async start() {
    const server = spawn(join(TOOLS, 'ministack/bin/python'), [join(CONSTRUCT, '../scripts/run_ministack.py')], {
      stdio: ['ignore', 'pipe', openSync(LOG, 'w')],
    });
    const port = await new Promise((started, failed) => {
      server.stdout.once('data', (line) => started(Number(line)));
      server.once('error', failed).once('exit', () => failed(new Error(readFileSync(LOG, 'utf8'))));
    });
    return new Cloud(server, `http://127.0.0.1:${port}`);
  }

  constructor(server, endpoint) {
    this.server = server;
    this.endpoint = endpoint;
    this.checked = { time: 0, length: 0 };
    const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
    const config = { endpoint, credentials, region: 'us-east-1', defaultsMode: 'standard' };
    this.s3 = new S3({ ...config, forcePathStyle: true, responseChecksumValidation: 'WHEN_REQUIRED' });
    this.cloudformation = new CloudFormation(config);
    this.cloudfront = new CloudFront(config);
    this.lambda = new Lambda(config);
    this.logs = new CloudWatchLogs(config);
  }

  async stop() {
    if (this.server.kill()) {
      await once(this.server, 'exit');
    }
  }

  cdk(args, context = {}) {
    const values = Object.entries(context).flatMap(([name, value]) => ['--context', `${name}=${value}`]);
    return run(join(CONSTRUCT, 'node_modules/.bin/cdk'), [...args, ...values, '--no-notices', '--no-version-reporting'], {
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: this.endpoint,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: devNull,
      AWS_SHARED_CREDENTIALS_FILE: devNull,
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: '1',
      CDK_HOME: join(scratch, 'cdk-home'),
    });
  }

  deploy(app, context, ...flags) {
    return this.cdk(['deploy', '--app', `node ${app}.js`, '--require-approval', 'never', ...flags], context);
  }

  destroy(app, context) {
    return this.cdk(['destroy', '--app', `node ${app}.js`, '--force'], context);
  }

  async listing(Bucket) {
    return (await this.s3.listObjectsV2({ Bucket })).Contents ?? [];
  }

  /** The text of each object, by key. */
  async files(Bucket) {
    const read = async ({ Key }) => [Key, await (await this.s3.getObject({ Bucket, Key })).Body.transformToString()];
    return Object.fromEntries(await Promise.all((await this.listing(Bucket)).map(read)));
  }

  async markers(Bucket) {
    const { TagSet } = await this.s3.getBucketTagging({ Bucket }).catch((error) => {
      assert.equal(error.name, 'NoSuchTagSet');
      return { TagSet: [] };
    });
    return TagSet.map(({ Key }) => Key).filter((key) => key.includes('cr-owned'));
  }

  /** The refusals since the last call. ministack's log has those of functions whose own logs have gone with their stack. */
  async denials() {
    const { logGroups } = await this.logs.describeLogGroups({});
    const startTime = this.checked.time;
    const pages = await Promise.all(logGroups.map(({ logGroupName }) => this.logs.filterLogEvents({ logGroupName, startTime })));
    const log = readFileSync(LOG, 'utf8');
    const refusals = log.slice(this.checked.length).match(/^AccessDenied:.*/gm) ?? [];
    this.checked = { time: Date.now(), length: log.length };
    return [...refusals, ...pages.flatMap(({ events }) => events.map(({ message }) => message)).filter((line) => line.includes('AccessDenied'))];
  }

  async stack(StackName) {
    const [{ StackStatus, Outputs = [] }] = (await this.cloudformation.describeStacks({ StackName })).Stacks;
    const { StackResourceSummaries } = await this.cloudformation.listStackResources({ StackName });
    return {
      status: StackStatus,
      outputs: Object.fromEntries(Outputs.map((output) => [output.OutputKey, output.OutputValue])),
      physicalIds: Object.fromEntries(StackResourceSummaries.map((each) => [each.LogicalResourceId, each.PhysicalResourceId])),
    };
  }
}
