// What only newer versions of the CDK have.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { stackForNag } from './nag.mjs';
import {
  CDK_FOLDER, DEPLOYMENT, RECOMMENDED_FLAGS, cloudfront, functions, logs, newStack, only, ours, require, synth, template, theirs,
  warnings,
} from './support.mjs';

describe("cdk-nag 3's AWS Solutions pack", () => {
  function violations(library) {
    const stack = stackForNag(library);
    template(stack);
    return new (require('cdk-nag').AwsSolutionsChecks)().validateScope(stack).violations.map(({ ruleName }) => ruleName);
  }
  it('finds nothing', () => assert.deepEqual(violations(ours), []));
  it("does find something in the CDK's construct", () => assert.notDeepEqual(violations(theirs), []));
});

describe('the migration guide', () => {
  it('shows the resources that the switch removes, adds and changes', () => {
    const [before, after] = [theirs, ours].map((library) => synth((stack) => {
      library.BucketDeploymentProvider?.forStack(stack);
      return {};
    }, { library, context: RECOMMENDED_FLAGS }).Resources);
    const changes = Object.entries({ ...before, ...after })
      .filter(([id]) => JSON.stringify(before[id]) !== JSON.stringify(after[id]))
      .map(([id, { Type }]) => `[${id in before ? (id in after ? '~' : '-') : '+'}] ${Type}`);
    const guide = readFileSync(new URL('../../../docs/migration.md', import.meta.url), 'utf8');
    assert.deepEqual(guide.match(/^\[[-+~]\] \S+/gm).sort(), changes.sort());
  });
});

describe('the newest CDK', () => {
  it('has no prop that we do not know', () => {
    const declarations = readFileSync(join(CDK_FOLDER, 'aws-s3-deployment/lib/bucket-deployment.d.ts'), 'utf8');
    const [body] = declarations.match(/^export interface BucketDeploymentProps \{.*?^\}/ms);
    const names = [...body.matchAll(/^ {4}readonly (\w+)\?/gm)].map((match) => match[1]);
    assert.ok(names.includes('securityGroups'));
    const stack = newStack();
    require('../../build/test/package/lib/private/checks').checkProps(stack, Object.fromEntries([...names, 'fromTheFuture'].map((name) => [name, null])));
    assert.deepEqual(warnings(stack).filter((each) => each.includes('unknownProp')).map((each) => each.split(' ')[0]), ['fromTheFuture']);
  });

  it('may give a CfnDistribution and a CfnLogGroup', () => {
    const json = synth((stack) => {
      const defaultCacheBehavior = { targetOriginId: 'a', viewerProtocolPolicy: 'allow-all' };
      const distribution = new cloudfront.CfnDistribution(stack, 'Cdn', { distributionConfig: { enabled: true, defaultCacheBehavior } });
      return { distribution, invalidations: [{ distribution }], logGroup: new logs.CfnLogGroup(stack, 'Logs') };
    });
    const { DistributionId, Invalidations } = only(json, DEPLOYMENT).Properties;
    assert.deepEqual([DistributionId, Invalidations[0].DistributionId], [{ Ref: 'Cdn' }, { Ref: 'Cdn' }]);
    assert.deepEqual(functions(json).handler.Properties.LoggingConfig.LogGroup, { Ref: 'Logs' });
  });
});
