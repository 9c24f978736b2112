import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folder } from '../files.mjs';

export const require = createRequire(import.meta.url);

// Newer versions of the CDK lint each template, which takes ten times as long as the synthesis. The stack tests leave it on.
process.env.CDK_VALIDATION = 'false';

export const cdk = require('aws-cdk-lib');
export const ours = require('../../build/test/package');
export const { Construct } = require('constructs');
export const theirs = cdk.aws_s3_deployment;
export const { aws_cloudfront: cloudfront, aws_ec2: ec2, aws_iam: iam, aws_kms: kms } = cdk;
export const { aws_lambda: lambda, aws_logs: logs, aws_s3: s3 } = cdk;

export const SITE = fileURLToPath(new URL('../site', import.meta.url));
export const DEPLOYMENT = 'Custom::CDKBucketDeployment';
export const CDK_FOLDER = dirname(require.resolve('aws-cdk-lib'));
export const RECOMMENDED_FLAGS = JSON.parse(readFileSync(join(CDK_FOLDER, 'recommended-feature-flags.json')));

export function newStack({ context = {}, outdir = folder(), id = 'Stack', ...props } = {}) {
  const app = new cdk.App({
    outdir,
    context: { 'aws:cdk:disable-asset-staging': true, ...context },
  });
  return new cdk.Stack(app, id, props);
}

export function bucketOf(stack) {
  return stack.node.tryFindChild('Bucket') ?? new s3.Bucket(stack, 'Bucket');
}

export function imported(stack, name = 'shared') {
  return s3.Bucket.fromBucketName(stack, `Imported-${name}`, name);
}

export function distribution(stack, id) {
  return cloudfront.Distribution.fromDistributionAttributes(stack, id, { distributionId: id, domainName: 'cdn.test' });
}

/** A deployment of the sample site, by default to the stack's own bucket. */
export function deploy(stack, props = {}, { id = 'Site', library = ours } = {}) {
  return new library.BucketDeployment(stack, id, {
    sources: [library.Source.asset(SITE)],
    destinationBucket: props.destinationBucket ?? bucketOf(stack),
    ...props,
  });
}

/** The stack's template. A dependency cycle in it throws. */
export function template(stack) {
  return cdk.assertions.Template.fromStack(stack).toJSON();
}

/** The template of a new stack with one deployment, whose props come from `props(stack)`. */
export function synth(props = () => ({}), { library, ...options } = {}) {
  const stack = newStack(options);
  deploy(stack, props(stack), { library });
  return template(stack);
}

export function ofType(json, type) {
  return Object.entries(json.Resources)
    .filter(([, resource]) => resource.Type === type)
    .map(([id, resource]) => ({ id, ...resource }));
}

export function only(json, type) {
  const found = ofType(json, type);
  assert.equal(found.length, 1, `resources of type ${type}`);
  return found[0];
}

/** The identity policies that are resources of their own, inline and managed. */
export function policies(json) {
  return [...ofType(json, 'AWS::IAM::Policy'), ...ofType(json, 'AWS::IAM::ManagedPolicy')];
}

export function statementsOf(policy) {
  return policy.Properties.PolicyDocument.Statement;
}

/** The deploying function and the reporter behind a stack's only provider. */
export function functions(json) {
  const { FunctionName, DestinationConfig } = only(json, 'AWS::Lambda::EventInvokeConfig').Properties;
  const byId = (id) => ({ id, ...json.Resources[id] });
  return { handler: byId(FunctionName.Ref), reporter: byId(DestinationConfig.OnFailure.Destination['Fn::GetAtt'][0]) };
}

export function warnings(stack) {
  return stack.node.root
    .synth()
    .getStackArtifact(stack.artifactId)
    .messages.filter((message) => message.level === 'warning')
    .map((message) => message.entry.data);
}

/** A template value as text, with `<Id>` or `<Id.Attribute>` for a reference, less the id's hash. */
export function text(value) {
  if (typeof value === 'string') {
    return value;
  }
  const [[name, argument]] = Object.entries(value);
  if (name === 'Fn::Join') {
    return argument[1].map(text).join(argument[0]);
  }
  if (name === 'Ref' || name === 'Fn::GetAtt') {
    const reference = [argument].flat().join('.').replace(/[0-9A-F]{8}\b/, '');
    return reference === 'AWS::Partition' ? 'aws' : `<${reference}>`;
  }
  return `<${JSON.stringify(value)}>`;
}

/** Everything that CloudFormation creates before a resource, and deletes after it. */
export function prerequisites(json, id, found = new Set()) {
  const { DependsOn = [], Properties = {} } = json.Resources[id];
  const references = [...JSON.stringify(Properties).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g)].map((match) => match[1]);
  for (const other of [...DependsOn, ...references]) {
    if (other in json.Resources && !found.has(other)) {
      prerequisites(json, other, found.add(other));
    }
  }
  return found;
}
