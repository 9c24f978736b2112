import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ENV, allows, policiesOf } from './deployed.mjs';
import { DEPLOYMENT, cdk, deploy, distribution, newStack, only, synth, template, warnings } from './support.mjs';

/** The deployment's annotations of one level. Newer versions of the CDK would not synthesize an app that has errors. */
function reported(props, level = 'warning') {
  const stack = newStack();
  const site = deploy(stack, typeof props === 'function' ? props(stack) : props);
  return site.node.metadata.filter(({ type }) => type === `aws:cdk:${level}`).map(({ data }) => data);
}

function assertAdvice(props, kind, advice) {
  const messages = reported(props);
  assert.equal(messages.length, 1, messages.join('\n'));
  assert.ok(messages[0].endsWith(`${advice} [ack: bucket-deployer:${kind}]`), messages[0]);
}

const write = (texts) => `Write ${texts.map((text) => JSON.stringify(text)).join(', ')}.`;
const paths = (distributionPaths) => (stack) => ({ distribution: distribution(stack, 'E1'), distributionPaths });
const { REGION } = cdk.Aws;

describe('a pattern in another dialect is warned of, with patterns that work and draw no warning', () => {
  const cases = {
    'media/': ['media/*'],
    './media/*': ['media/*'],
    '/media/*': ['media/*'],
    '/*': ['*'],
    './': ['*'],
    '**/media/**': ['media/*', '*/media/*'],
    '**/.env': ['.env', '*/.env'],
    '**/*.html': ['*.html'],
    '**/*': ['*'],
    '**/cache/': ['cache/*', '*/cache/*'],
    'docs/**/index.html': ['docs/index.html', 'docs/*/index.html'],
    'docs/**/*.md': ['docs/*.md'],
    'media/*,*.log': ['media/*', '*.log'],
    './a/, /b,': ['a/*', 'b'],
    '*.{js,css}': ['*.js', '*.css'],
    '{a,b/{c,$&}}/': ['a/*', 'b/c/*', 'b/$&/*'],
    '*.map ': ['*.map'],
    'media\\raw\\*': ['media/raw/*'],
  };
  for (const [pattern, meant] of Object.entries(cases)) {
    it(pattern, () => {
      assertAdvice({ exclude: [pattern] }, 'pattern', write(meant));
      assert.deepEqual(reported({ exclude: meant }), []);
    });
  }

  it('in each list, for each pattern', () => {
    const messages = reported({ exclude: ['*', 'a/'], include: ['b/', '*.js', 'c/'], rules: [{ match: ['*'] }, { match: ['*.css', '**/*.html'] }] });
    assert.deepEqual(messages.map((message) => message.split(',')[0]), [
      'exclude has the pattern "a/"',
      'include has the pattern "b/"',
      'include has the pattern "c/"',
      'rules[1].match has the pattern "**/*.html"',
    ]);
  });

  it('with a negation', () => {
    assertAdvice({ exclude: ['*', '!home.html'] }, 'pattern', '"!" does not negate. Put "home.html" in include.');
    assertAdvice({ exclude: ['*', '!/docs/'] }, 'pattern', 'Put "docs/*" in include.');
    assertAdvice({ exclude: ['*'], include: ['!*.map'] }, 'pattern', 'Put "*.map" in exclude, and include nothing that matches it.');
    assertAdvice({ rules: [{ match: ['*', '!*.html'] }] }, 'pattern', 'Add a later rule that matches "*.html".');
  });

  it('with a token', () => assertAdvice({ exclude: [`/${REGION}/*`] }, 'pattern', write(['<token>/*'])));

  it('with more combinations than could be listed', () => {
    assert.ok(reported({ exclude: ['{a,b}/**/'.repeat(40)] })[0].length < 10_000);
  });
});

describe('synthesis warns of', () => {
  it('include without exclude', () => {
    assertAdvice({ include: ['*.html'] }, 'includeAlone', 'add exclude: ["*"].');
    assertAdvice({ include: ['*.html'], exclude: [] }, 'includeAlone', 'add exclude: ["*"].');
  });

  const prefixes = [
    ['/shop', 'shop'], ['./shop/', 'shop'], ['shop ', 'shop'], ['s3://bucket/shop', 'shop'], ['arn:aws:s3:::bucket/shop', 'shop'],
    ['shop/*', 'shop'], ['a//b', 'a/b'], ['a\\b', 'a/b'], [`/${REGION}`, '<token>'], ['./'], ['.'], ['s3://bucket'], ['//'],
  ];
  for (const [destinationKeyPrefix, meant] of prefixes) {
    it(`the prefix ${JSON.stringify(destinationKeyPrefix)}`, () => {
      assertAdvice({ destinationKeyPrefix }, 'prefix', meant ? write([meant]) : "Leave it out to deploy to the bucket's root.");
    });
  }

  const cases = {
    '/a.js,/b.js': ['/a.js', '/b.js'], '/a/* /b/*': ['/a/*', '/b/*'], '/*.css': ['/*'], '/* ': ['/*'], '/assets/**/*': ['/assets/*'], '/~me/a': ['/*'],
  };
  for (const [path, meant] of Object.entries(cases)) {
    it(`the path ${JSON.stringify(path)}`, () => {
      assertAdvice(paths([path]), 'invalidationPath', write(meant));
      assertAdvice((stack) => ({ invalidations: [{ distribution: distribution(stack, 'E1'), paths: [path] }] }), 'invalidationPath', write(meant));
      assert.deepEqual(reported(paths(meant)), []);
    });
  }

  it('a metadata key that is a whole header', () => {
    assertAdvice({ metadata: { 'X-Amz-Meta-Owner': 'me' } }, 'metadataKey', `"x-amz-meta-x-amz-meta-owner". ${write(['Owner'])}`);
    assertAdvice({ rules: [{ match: ['*'], metadata: { 'x-amz-meta-owner': 'me' } }] }, 'metadataKey', write(['owner']));
    assertAdvice({ metadata: { 'Cache-Control': 'no-cache' } }, 'metadataKey', 'Set cacheControl instead.');
  });

  it('a distribution id that is an ARN or a list, and grants the distributions that are meant', async () => {
    const arn = (id) => `arn:aws:cloudfront::${ENV.account}:distribution/${id}`;
    const props = (distributionId) => (stack) => ({
      distribution: cdk.aws_cloudfront.Distribution.fromDistributionAttributes(stack, 'Cdn', { distributionId, domainName: 'cdn.test' }),
    });
    for (const [id, advice] of [[arn('E2'), write(['E2'])], ['E2 ', write(['E2'])], ['E1, E2', 'Give "E1", "E2" an entry of invalidations each.']]) {
      assertAdvice(props(id), 'distributionId', advice);
      assert.ok(await allows(policiesOf(synth(props(id))), 'cloudfront:CreateInvalidation', arn('E2')), id);
    }
  });
});

describe('synthesis does not warn of', () => {
  const list = cdk.Fn.split(',', REGION);
  const cases = {
    "the AWS CLI's patterns": { exclude: ['*', 'media', 'media/**', '**.map', '*/.env', '[!a-z]*', 'a[,]b', '{id}.html', 'my files/*', '.well-known/*'] },
    'a globstar beside the pattern for the root': { exclude: ['**/.env', '.env'] },
    tokens: { exclude: list, include: [REGION], destinationKeyPrefix: `a/${REGION}/b`, metadata: { owner: REGION } },
    'an empty include': { include: [] },
    'paths that CloudFront clears': paths(['/*', '/a,b.js', '/my file.js', '/img*', '#tag*a', `/${REGION}/*`]),
    'a list token of paths': paths(list),
    ...Object.fromEntries(['', '/', 'shop', 'a b/c/', '.well-known'].map((prefix) => [`the prefix "${prefix}"`, { destinationKeyPrefix: prefix }])),
  };
  for (const [name, props] of Object.entries(cases)) {
    it(name, () => assert.deepEqual(reported(props), []));
  }
});

describe('a likely mistake', () => {
  const props = { destinationKeyPrefix: '/shop', exclude: ['media/'] };

  it('reaches the template as it was typed, and can be acknowledged', () => {
    const stack = newStack();
    cdk.Annotations.of(deploy(stack, props)).acknowledgeWarning('bucket-deployer:prefix');
    const { DestinationBucketKeyPrefix, Exclude } = only(template(stack), DEPLOYMENT).Properties;
    assert.deepEqual([DestinationBucketKeyPrefix, Exclude], ['/shop', ['media/']]);
    assert.deepEqual(warnings(stack).map((message) => message.split(' ')[0]), ['exclude']);
  });

  it('is an error under strict', () => {
    assert.deepEqual(reported({ ...props, strict: true }), []);
    const errors = reported({ ...props, strict: true }, 'error');
    assert.deepEqual(errors.map((message) => message.match(/Write (\S+)\. .*strict/)[1]), ['"shop"', '"media/*"']);
    assert.deepEqual([reported({ strict: true }, 'error'), reported({ ...props, strict: false }, 'error')], [[], []]);
  });
});
