import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, RemovalPolicy, Token } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { RolePolicy } from './private/role-policy';

const DEFAULT_MEMORY_MIB = 1024;

/** The settings of the function. All of them change in place. */
export interface BucketDeploymentProviderProps {
  /**
   * The function's memory in MiB. More memory buys speed; the size of the files does not call for it.
   *
   * @default - the package's default, given in its manual
   */
  readonly memoryLimit?: number;

  /**
   * The function's architecture.
   *
   * @default Architecture.ARM_64
   */
  readonly architecture?: lambda.Architecture;

  /**
   * The limit of one invocation. Longer work continues in another.
   *
   * @default Duration.minutes(15)
   */
  readonly timeout?: Duration;

  /**
   * The function's role. The rights that it needs are attached to it, unless it is immutable.
   *
   * @default - a new role
   */
  readonly role?: iam.IRole;

  /**
   * The VPC to run in.
   *
   * @default - none
   */
  readonly vpc?: ec2.IVpc;

  /**
   * The subnets of `vpc` to run in.
   *
   * @default - its private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * The function's security groups in `vpc`.
   *
   * @default - a new group that allows all outbound traffic
   */
  readonly securityGroups?: ec2.ISecurityGroup[];

  /**
   * Put the function that reports crashes in `vpc` too. Outside, it can also report that the VPC has no route to S3.
   *
   * @default false
   */
  readonly reporterInVpc?: boolean;

  /**
   * The log group to write to.
   *
   * @default - a new group that is deleted with the provider
   */
  readonly logGroup?: logs.ILogGroupRef;

  /**
   * How long the new log group keeps its events.
   *
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: logs.RetentionDays;
}

/** The function behind one or more deployments, with its role, its logs, and a second function that reports its crashes. */
export class BucketDeploymentProvider extends Construct {
  /** The function that deploys. */
  public readonly handler: lambda.IFunction;

  /** The role of both functions. */
  public readonly role: iam.IRole;

  /** Where both functions log. */
  public readonly logGroup: logs.ILogGroupRef;

  constructor(scope: Construct, id: string, props: BucketDeploymentProviderProps = {}) {
    super(scope, id);
    checkSettings(this, props);

    // Lambda's managed policies allow logs:CreateLogGroup, with which a last late line recreates a deleted group.
    this.role = props.role ?? new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup =
      props.logGroup ??
      new logs.LogGroup(this, 'Logs', {
        retention: props.logRetention ?? logs.RetentionDays.ONE_MONTH,
        removalPolicy: RemovalPolicy.DESTROY,
      });

    const architecture = props.architecture ?? lambda.Architecture.ARM_64;
    const common = {
      architecture,
      code: lambda.Code.fromAsset(packagedZip(this, architecture)),
      handler: 'bootstrap',
      loggingFormat: lambda.LoggingFormat.JSON,
      logGroup: this.logGroup,
      role: this.role,
      runtime: lambda.Runtime.PROVIDED_AL2023,
    };
    const network = { vpc: props.vpc, vpcSubnets: props.vpcSubnets };
    const handler = new lambda.Function(this, 'Handler', {
      ...common,
      ...network,
      description: 'bucket-deployer: deploys files to S3 for CloudFormation',
      memorySize: props.memoryLimit ?? DEFAULT_MEMORY_MIB,
      securityGroups: props.securityGroups?.length ? props.securityGroups : undefined,
      timeout: props.timeout ?? Duration.minutes(15),
    });
    const reporter = new lambda.Function(this, 'Reporter', {
      ...common,
      ...(props.reporterInVpc ? { ...network, securityGroups: handler.connections.securityGroups } : {}),
      description: 'bucket-deployer: tells CloudFormation when the deploying function has died',
      memorySize: 128,
      timeout: Duration.minutes(2),
    });
    this.handler = handler;

    if (props.vpc) {
      this.joinNetwork(props.vpc, props.reporterInVpc ? [handler, reporter] : [handler]);
    }

    const policy = new RolePolicy(this, 'Runtime', {
      role: this.role,
      wildcards: 'Lambda names the streams of the log group at run time.',
    });
    policy.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [this.logGroup.logGroupRef.logGroupArn]);
    policy.allow(['lambda:InvokeFunction'], [handler.functionArn, reporter.functionArn]);

    const onFailure = new lambda.CfnEventInvokeConfig(this, 'OnFailure', {
      functionName: handler.functionName,
      qualifier: '$LATEST',
      destinationConfig: { onFailure: { destination: reporter.functionArn } },
      // A throttled event is given up, and reported, while CloudFormation still listens.
      maximumEventAgeInSeconds: 900,
      // The handler does its own retries. Lambda's would only delay the report.
      maximumRetryAttempts: 0,
    });
    // Lambda refuses a destination that the role may not invoke yet.
    onFailure.node.addDependency(policy);
  }

  private joinNetwork(vpc: ec2.IVpc, functions: lambda.Function[]): void {
    const policy = new RolePolicy(this, 'Network', {
      role: this.role,
      wildcards: 'Lambda requires these rights on all resources to attach a function to a VPC.',
    });
    policy.allow(
      [
        'ec2:AssignPrivateIpAddresses',
        'ec2:CreateNetworkInterface',
        'ec2:DeleteNetworkInterface',
        'ec2:DescribeNetworkInterfaces',
        'ec2:DescribeSubnets',
        'ec2:UnassignPrivateIpAddresses',
      ],
      ['*'],
    );
    // The whole VPC, so that its endpoints and gateways are there from the first Create to the last Delete.
    for (const each of functions) {
      each.node.addDependency(policy, vpc);
    }
  }
}

function checkSettings(provider: Construct, props: BucketDeploymentProviderProps): void {
  const refuse = (problem: string): never => {
    throw new Error(`${provider.node.path}: ${problem}`);
  };
  const memory = props.memoryLimit;
  if (memory !== undefined && !Token.isUnresolved(memory) && !(Number.isInteger(memory) && memory >= 128)) {
    refuse(`memoryLimit must be a whole number of MiB, at least 128, not ${memory}`);
  }
  if (props.logGroup && props.logRetention) {
    refuse('logRetention cannot be combined with logGroup; set the retention on that group');
  }
  if (props.reporterInVpc && !props.vpc) {
    refuse('reporterInVpc needs vpc');
  }
}

function packagedZip(provider: Construct, architecture: lambda.Architecture): string {
  const zip = join(__dirname, '..', 'lambda', `${architecture.name}.zip`);
  if (!existsSync(zip)) {
    throw new Error(`${provider.node.path}: this package holds no handler for ${architecture.name} (${zip} is missing)`);
  }
  return zip;
}
