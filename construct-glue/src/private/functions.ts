import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Duration } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { BucketDeploymentProviderProps } from '../provider-props';
import { explainWildcards } from './cdk-versions';
import { connectWorkers } from './fan-out';
import { logSettings, providerLogGroup } from './logging';
import { PURPOSES } from './policy-purposes';
import { RolePolicy } from './role-policy';

const DEFAULT_MEMORY_MIB = 1024;
const WORKER_SECONDS = 120;
const LOG_ACTIONS = ['logs:CreateLogStream', 'logs:PutLogEvents'];
const NETWORK_ACTIONS = [
  'ec2:AssignPrivateIpAddresses',
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:UnassignPrivateIpAddresses',
];

export interface ProviderParts {
  readonly handler: lambda.IFunction;
  readonly role: iam.IRole;
  readonly logGroup: logs.ILogGroup;
  /** The reporter's role, unless that is `role`. */
  readonly reporterRole?: iam.IRole;
}

/** Creates the deploying function, the reporter and the worker, with their roles and logs. */
export function createFunctions(provider: Construct, props: BucketDeploymentProviderProps): ProviderParts {
  // Lambda's managed policies allow logs:CreateLogGroup, with which a last late line recreates a deleted group.
  const role = props.role ?? new iam.Role(provider, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
  const logGroup = providerLogGroup(provider, props);

  const architecture = props.architecture ?? lambda.Architecture.ARM_64;
  const common = {
    ...logSettings(props),
    architecture,
    code: lambda.Code.fromAsset(packagedZip(provider, architecture)),
    handler: 'bootstrap',
    logGroup,
    runtime: lambda.Runtime.PROVIDED_AL2023,
  };
  const network = { vpc: props.vpc, vpcSubnets: props.vpcSubnets };
  const writing = { ...common, ...network, memorySize: props.memoryLimit ?? DEFAULT_MEMORY_MIB, role };
  const handler = new lambda.Function(provider, 'Handler', {
    ...writing,
    description: 'bucket-deployer: deploys files to S3 for CloudFormation',
    securityGroups: props.securityGroups?.length ? props.securityGroups : undefined,
    timeout: props.timeout ?? Duration.minutes(15),
  });

  // The handler cannot be its own worker, since it names the state machine and that names the worker.
  let worker: lambda.Function | undefined;
  if (props.maxWorkers) {
    worker = new lambda.Function(provider, 'Worker', {
      ...writing,
      description: 'bucket-deployer: writes a share of a large deployment for the deploying function',
      securityGroups: props.vpc && handler.connections.securityGroups,
      timeout: Duration.seconds(WORKER_SECONDS),
    });
    connectWorkers(provider, { handler, worker, role, maxWorkers: props.maxWorkers });
  }

  const hasReporter = props.reporter !== false;
  // An app that brings a role, or has its roles precreated, may not be allowed to create a second one.
  const reporterRole = hasReporter && !props.role && role.node.defaultChild ? createReporterRole(provider, props, logGroup) : undefined;
  const reporter = hasReporter
    ? new lambda.Function(provider, 'Reporter', {
        ...common,
        ...(props.reporterInVpc ? { ...network, securityGroups: handler.connections.securityGroups } : {}),
        description: 'bucket-deployer: tells CloudFormation when the deploying function has died',
        memorySize: 128,
        role: reporterRole ?? role,
        timeout: Duration.minutes(2),
      })
    : undefined;

  const runtime = new RolePolicy(provider, 'Runtime', { role, purpose: 'Runtime' });
  runtime.allow(LOG_ACTIONS, [logGroup.logGroupArn]);
  runtime.allow(['lambda:InvokeFunction'], [handler.functionArn, ...(reporter ? [reporter.functionArn] : [])]);

  const onFailure = new lambda.CfnEventInvokeConfig(provider, 'OnFailure', {
    functionName: handler.functionName,
    qualifier: '$LATEST',
    destinationConfig: reporter && { onFailure: { destination: reporter.functionArn } },
    // A throttled event is given up, and reported, while CloudFormation still listens.
    maximumEventAgeInSeconds: 900,
    // Lambda's retries would only delay the report. Without a reporter they are the last chance of an answer.
    maximumRetryAttempts: reporter ? 0 : 2,
  });
  // Lambda refuses a destination that the role may not invoke yet.
  onFailure.node.addDependency(runtime);

  if (props.vpc) {
    const policy = new RolePolicy(provider, 'Network', { role, purpose: 'Network' });
    policy.allow(NETWORK_ACTIONS, ['*']);
    for (const member of [handler, worker, props.reporterInVpc ? reporter : undefined]) {
      member?.node.defaultChild?.node.addDependency(policy);
    }
    // Every deployment waits for this resource, so the VPC's endpoints and gateways are there from the first Create to
    // the last Delete. The function cannot be the one to wait, because an endpoint's rules may name its security group.
    onFailure.node.addDependency(props.vpc);
  }
  return { handler, role, logGroup, reporterRole };
}

function createReporterRole(provider: Construct, props: BucketDeploymentProviderProps, logGroup: logs.ILogGroup): iam.Role {
  const statements = [new iam.PolicyStatement({ actions: LOG_ACTIONS, resources: [logGroup.logGroupArn] })];
  if (props.reporterInVpc) {
    statements.push(new iam.PolicyStatement({ actions: NETWORK_ACTIONS, resources: ['*'] }));
  }
  const role = new iam.Role(provider, 'ReporterRole', {
    assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    inlinePolicies: { report: new iam.PolicyDocument({ statements }) },
  });
  explainWildcards(role.node.defaultChild as iam.CfnRole, `${PURPOSES.Runtime.wildcards} ${PURPOSES.Network.wildcards}`);
  return role;
}

function packagedZip(provider: Construct, architecture: lambda.Architecture): string {
  const zip = join(__dirname, '..', '..', 'lambda', `${architecture.name}.zip`);
  if (!existsSync(zip)) {
    throw new Error(`${provider.node.path}: this package holds no handler for ${architecture.name} (${zip} is missing)`);
  }
  return zip;
}
