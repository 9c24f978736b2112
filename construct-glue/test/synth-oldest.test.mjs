// `aws-cdk-lib` and `constructs` are installed in the oldest versions that the package allows.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import './synth/on-every-cdk.mjs';
import { require } from './synth/support.mjs';

it('runs on the floor of each peer range', () => {
  for (const [name, range] of Object.entries(require('../../package.json').peerDependencies)) {
    assert.equal(`^${require(`${name}/package.json`).version}`, range);
  }
});
