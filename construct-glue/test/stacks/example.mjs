// The example site as it stands: its CloudFront function is run here, against the keys that were deployed.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, it } from 'node:test';
import { runInNewContext } from 'node:vm';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { describeInCloud } from './cloud.mjs';
import { CONSTRUCT } from './support.mjs';

const EXAMPLE = join(CONSTRUCT, 'examples/site');
const built = (name) => readFileSync(join(EXAMPLE, 'dist', name), 'utf8');

export const describeExample = () => describeInCloud('the example site', (cloud) => {
  let Bucket, handler;

  before(async () => {
    await cloud.deploy('example/app', {});
    assert.deepEqual(await cloud.denials(), []);
    const { outputs } = await cloud.stack('ExampleSite');
    assert.equal(outputs.Warnings, '');
    Bucket = outputs.BucketName;
    const [{ Name }] = (await cloud.cloudfront.listFunctions({})).FunctionList.Items;
    const { FunctionCode } = await cloud.cloudfront.getFunction({ Name, Stage: 'LIVE' });
    handler = runInNewContext(`${String.fromCharCode(...FunctionCode)}; handler`);
  });

  /** What a browser gets. */
  async function get(uri, { encodings, querystring = {} } = {}) {
    const headers = encodings === undefined ? {} : { 'accept-encoding': { value: encodings } };
    const result = handler({ request: { method: 'GET', uri, headers, querystring } });
    if (result.statusCode) {
      return { status: result.statusCode, location: result.headers.location.value };
    }
    const object = await cloud.s3.getObject({ Bucket, Key: result.uri.slice(1) });
    const decode = { br: brotliDecompressSync, gzip: gunzipSync }[object.ContentEncoding] ?? ((bytes) => bytes);
    return { ...object, text: String.fromCharCode(...decode(await object.Body.transformToByteArray())) };
  }

  it('serves pages at clean URLs, and the app at other routes', async () => {
    const served = {
      '/': 'index.html', '/about': 'about.html', '/about.html': 'about.html', '/docs/': 'docs/index.html',
      '/robots.txt': 'robots.txt', '/orders/17': 'index.html', '/v1.2/orders/': 'index.html',
    };
    for (const [uri, name] of Object.entries(served)) {
      const { text, CacheControl } = await get(uri, { encodings: 'br' });
      assert.deepEqual([text, CacheControl], [built(name), 'no-cache'], uri);
    }
  });

  it('redirects, and keeps the query', async () => {
    assert.deepEqual(await get('/docs'), { status: 301, location: '/docs/' });
    assert.deepEqual(await get('/about/'), { status: 301, location: '/about' });
    const querystring = { a: { value: '1', multiValue: [{ value: '1' }, { value: '2' }] }, b: { value: 'x%20y' } };
    assert.deepEqual(await get('/team', { querystring }), { status: 301, location: '/about?a=1&a=2&b=x%20y' });
  });

  it('serves each asset in the best encoding that the browser accepts', async () => {
    const choices = [['gzip, deflate, br', 'br'], ['GZIP;q=0.5, br;q=0', 'gzip'], ['identity', undefined], [undefined, undefined]];
    for (const [name, type] of [['assets/app-3f9a1b6c.js', 'text/javascript'], ['assets/style-8d41c7e2.css', 'text/css']]) {
      for (const [encodings, expected] of choices) {
        const { text, ContentEncoding, ContentType, CacheControl } = await get(`/${name}`, { encodings });
        assert.deepEqual([text, ContentEncoding, ContentType.split(';')[0]], [built(name), expected, type]);
        assert.match(CacheControl, /immutable/);
      }
    }
  });

  it('leaves a missing file an error', async () => {
    for (const uri of ['/assets/gone.js', '/assets/gone', '/gone.png']) {
      await assert.rejects(get(uri, { encodings: 'br' }), { name: 'NoSuchKey' });
    }
  });

  it('has the same router as sam-site', () => {
    const words = (text) => text.replace(/\s+/g, ' ').trim();
    const router = words(readFileSync(join(EXAMPLE, 'router.js'), 'utf8'));
    const template = words(readFileSync(join(CONSTRUCT, '../template/examples/sam-site/template.yaml'), 'utf8'));
    assert.ok(template.includes(router.slice(router.indexOf('function handler'))));
  });
});
