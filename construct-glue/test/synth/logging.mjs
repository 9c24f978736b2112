import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { cdk, functions, lambda, logs, only, ours, synth } from './support.mjs';

const { DEBUG, ERROR } = lambda.ApplicationLogLevel;

function assertBothFunctions(props, expected) {
  const onProvider = (stack) => ({ provider: new ours.BucketDeploymentProvider(stack, 'Provider', props) });
  for (const { Properties } of [() => props, onProvider].flatMap((each) => Object.values(functions(synth(each))))) {
    const { LogFormat, ApplicationLogLevel } = Properties.LoggingConfig;
    assert.deepEqual([LogFormat, ApplicationLogLevel, Properties.Environment?.Variables], expected);
  }
}

describe('both functions', () => {
  it('log JSON at the default level, and no metrics', () => assertBothFunctions({}, ['JSON', undefined, undefined]));

  it('take a log level, which Lambda lets through', () => assertBothFunctions({ logLevel: DEBUG }, ['JSON', 'DEBUG', { RUST_LOG: 'DEBUG' }]));

  it("write metrics that Lambda's filter cannot drop", () => {
    const variables = { BUCKET_DEPLOYER_METRICS_NAMESPACE: 'Team/Sites', RUST_LOG: 'ERROR' };
    assertBothFunctions({ logLevel: ERROR, metricsNamespace: 'Team/Sites' }, ['Text', undefined, variables]);
  });

  it('take a namespace that is a token', () => {
    const variables = { BUCKET_DEPLOYER_METRICS_NAMESPACE: { Ref: 'AWS::StackName' } };
    assertBothFunctions({ metricsNamespace: cdk.Aws.STACK_NAME }, ['Text', undefined, variables]);
  });

  it('refuse a namespace that CloudWatch would not take', () => {
    for (const metricsNamespace of ['AWS/Sites', 'Größe', 'x'.repeat(256)]) {
      assert.throws(() => synth(() => ({ metricsNamespace })), /metricsNamespace takes/);
    }
  });
});

describe('retainLogs', () => {
  it('keeps the same log group, also when its creation rolls back', () => {
    const [usual, kept] = [false, true].map((retainLogs) => only(synth(() => ({ retainLogs })), 'AWS::Logs::LogGroup'));
    assert.equal(usual.DeletionPolicy, 'Delete');
    assert.deepEqual(kept, { ...usual, DeletionPolicy: 'Retain', UpdateReplacePolicy: 'Retain' });
  });

  it("is refused for a log group of the app's", () => {
    assert.throws(() => synth((stack) => ({ retainLogs: true, logGroup: new logs.LogGroup(stack, 'Logs') })), /retainLogs cannot be combined/);
  });
});
