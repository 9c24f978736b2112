// A template's policies as IAM would hold them, with the longest names that AWS gives, and what they allow.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { functions, policies, require } from './support.mjs';

const { runSimulation } = require('@cloud-copilot/iam-simulate');

export const ACCOUNT = '111111111111';
export const ENV = { account: ACCOUNT, region: 'ap-southeast-2' };
export const stackArn = (name) => `arn:aws:cloudformation:${ENV.region}:${ACCOUNT}:stack/${name}/${'0'.repeat(36)}`;

const PSEUDO = { 'AWS::AccountId': ACCOUNT, 'AWS::Region': ENV.region, 'AWS::Partition': 'aws', 'AWS::StackId': stackArn('Stack') };

/** The value that CloudFormation makes of a part of a template. */
export function filledIn(json, value, parameters = {}) {
  const fill = (inner) => filledIn(json, inner, parameters);
  if (typeof value !== 'object') {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(fill);
  }
  const [[name, argument] = []] = Object.entries(value);
  const intrinsics = {
    Ref: () => parameters[argument] ?? PSEUDO[argument] ?? physical(json, argument, parameters).name,
    'Fn::GetAtt': () => physical(json, argument[0], parameters)[argument[1] === 'Name' ? 'name' : 'arn'],
    'Fn::Join': () => fill(argument[1]).join(argument[0]),
    'Fn::Select': () => fill(argument[1])[argument[0]],
    'Fn::Split': () => fill(argument[1]).split(argument[0]),
    'Fn::Sub': () => argument.replace(/\$\{(.+?)\}/g, (_, Ref) => fill({ Ref })),
  };
  return intrinsics[name]?.() ?? Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, fill(inner)]));
}

function physical(json, id, parameters) {
  const { Type, Properties } = json.Resources[id];
  const generated = (length) => createHash('sha256').update(id).digest('hex').slice(0, length);
  const regional = (service, kind, name) => ({ name, arn: `arn:aws:${service}:${ENV.region}:${ACCOUNT}:${kind}${name}` });
  const bucket = filledIn(json, Properties?.BucketName, parameters) ?? generated(63);
  return {
    'AWS::CloudFront::Distribution': { name: generated(14) },
    'AWS::IAM::Role': { name: id },
    'AWS::KMS::Key': regional('kms', 'key/', generated(36)),
    'AWS::Lambda::Function': regional('lambda', 'function:', generated(64)),
    'AWS::Logs::LogGroup': regional('logs', 'log-group:', `${generated(64)}:*`),
    'AWS::StepFunctions::StateMachine': regional('states', 'stateMachine:', generated(80)),
    'AWS::S3::Bucket': { name: bucket, arn: `arn:aws:s3:::${bucket}` },
  }[Type];
}

/** The policies of the role that runs the `handler` or the `reporter`. */
export function policiesOf(json, which = 'handler', parameters = {}) {
  const role = functions(json)[which].Properties.Role['Fn::GetAtt'][0];
  const attached = policies(json).filter(({ Properties }) => Properties.Roles[0].Ref === role);
  const embedded = (json.Resources[role].Properties.Policies ?? []).map((Properties) => ({ id: role, Properties }));
  return [...attached, ...embedded].map(({ id, Type, Properties }) => ({
    id,
    isManaged: Type === 'AWS::IAM::ManagedPolicy',
    description: filledIn(json, Properties.Description, parameters),
    document: filledIn(json, Properties.PolicyDocument, parameters),
  }));
}

/** Whether IAM's rules let a role with these policies make the request. */
export async function allows(held, action, resource, contextVariables = {}) {
  const result = await runSimulation({
    identityPolicies: held.map(({ id, document }) => ({ name: id, policy: document })),
    serviceControlPolicies: [],
    resourceControlPolicies: [],
    request: { principal: `arn:aws:iam::${ACCOUNT}:role/deployer`, action, resource: { resource, accountId: ACCOUNT }, contextVariables },
  }, {});
  assert.equal(result.errors, undefined);
  return result.overallResult === 'Allowed';
}
