// One process for all of them, since loading aws-cdk-lib takes longer than the tests do.
import './synth/identity.mjs';
import './synth/parity.mjs';
import './synth/props.mjs';
import './synth/iam.mjs';
import './synth/ordering.mjs';
import './synth/nag.mjs';
