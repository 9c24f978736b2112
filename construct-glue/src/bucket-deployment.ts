import { CustomResource, Duration, Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import type * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import { Construct, Dependable } from 'constructs';
import { checkProps, sourceProblems } from './private/checks';
import { grantDeployment } from './private/grants';
import { declareMarker } from './private/marker';
import { pathInStack, shortHash } from './private/naming';
import { distributionIds, late, resourceProperties } from './private/properties';
import { RolePolicy } from './private/role-policy';
import type { BucketDeploymentProps } from './props';
import { BucketDeploymentProvider } from './provider';

/** Fills an S3 bucket from zip files, folders and text. It takes the place of the CDK's construct of the same name. */
export class BucketDeployment extends Construct {
  /** The function that does the work, with its role and logs. Other deployments may share it. */
  public readonly provider: BucketDeploymentProvider;

  /** The function's role. */
  public readonly handlerRole: iam.IRole;

  private readonly settings: BucketDeploymentProps;
  private readonly sources: s3deploy.SourceConfig[];
  private readonly policy: RolePolicy;
  private readonly resource: CustomResource;
  private bucketAfterDeployment?: s3.IBucket;
  private wantsVersionIds = false;

  constructor(scope: Construct, id: string, props: BucketDeploymentProps) {
    super(scope, id);
    checkProps(this, props);
    this.settings = props;
    this.provider = props.provider ?? ownProvider(this, props);
    this.handlerRole = this.provider.role;

    this.policy = new RolePolicy(this, 'Access', {
      role: this.handlerRole,
      replaceOnChange: true,
      wildcards:
        'The keys under the prefix, the previous sources and the stacks of other owners are known only at deploy time, ' +
        "and the CDK's sources grant their own read actions.",
    });
    this.sources = props.sources.map((source) => source.bind(this, { handlerRole: this.policy }));
    this.node.addValidation({ validate: () => sourceProblems(props, this.sources) });

    // CloudFormation refuses to give a resource another function, so a change of provider must make a new resource.
    const suffix = props.provider ? providerHash(this, props.provider) : '';
    const ownerTag =
      props.ownerTag ??
      declareMarker(this, props.destinationBucket, props.destinationKeyPrefix, shortHash([pathInStack(this), suffix]));
    const service = {
      serviceToken: this.provider.handler.functionArn,
      serviceTimeout: props.serviceTimeout ?? Duration.hours(1),
    };

    // The CDK's type, which `cdk deploy --hotswap` looks for, but never its id, which is bound to the CDK's function.
    this.resource = new CustomResource(this, `Deployment${suffix}`, {
      ...service,
      resourceType: 'Custom::CDKBucketDeployment',
      properties: {
        ...resourceProperties(props, this.sources),
        OwnerTag: ownerTag,
        DestinationBucketArn: late(() => this.bucketAfterDeployment && props.destinationBucket.bucketArn),
        OutputObjectVersionIds: late(() => this.wantsVersionIds || undefined),
      },
    });
    this.resource.node.addDependency(this.provider, this.policy, ...grantDeployment(this.policy, props, !ownerTag));

    if (props.earlyCompletion) {
      const wait = new CustomResource(this, `InvalidationWait${suffix}`, {
        ...service,
        resourceType: 'Custom::InvalidationWait',
        properties: { DistributionId: distributionIds(props).join(','), InvalidationId: this.invalidationId },
      });
      wait.node.addDependency(this.policy);
      // Whoever depends on this construct waits for the files, not for the caches.
      Dependable.implement(this, { dependencyRoots: [this.resource] });
    }
  }

  /** The destination bucket. What refers to it through this member is created after the files are in place. */
  public get deployedBucket(): s3.IBucket {
    const { env, isWebsite } = this.settings.destinationBucket;
    this.bucketAfterDeployment ??= s3.Bucket.fromBucketAttributes(this, 'DestinationBucket', {
      account: env.account,
      region: env.region,
      bucketArn: this.resource.getAttString('DestinationBucketArn'),
      isWebsite,
    });
    return this.bucketAfterDeployment;
  }

  /** The keys of the sources, as a list token. With `extract: false` they name the deployed files. */
  public get objectKeys(): string[] {
    return Token.asList(this.resource.getAtt('SourceObjectKeys'));
  }

  /** The S3 versions of the deployed files, in the order of `objectKeys`. It needs `extract: false`. */
  public get objectVersionIds(): string[] {
    if (this.settings.extract !== false) {
      throw new Error(`${this.node.path}: objectVersionIds needs extract: false`);
    }
    if (this.settings.outputObjectKeys === false) {
      throw new Error(`${this.node.path}: objectVersionIds cannot be combined with outputObjectKeys: false`);
    }
    this.wantsVersionIds = true;
    return Token.asList(this.resource.getAtt('SourceObjectVersionIds'));
  }

  /** How many files the latest run wrote, as a string token. */
  public get uploaded(): string {
    return this.resource.getAttString('Uploaded');
  }

  /** How many files the latest run found already right, as a string token. */
  public get unchanged(): string {
    return this.resource.getAttString('Unchanged');
  }

  /** How many files the latest run pruned, as a string token. */
  public get deleted(): string {
    return this.resource.getAttString('Deleted');
  }

  /** The ids of the latest invalidations, separated by commas: that of `distribution`, then those of `invalidations`. */
  public get invalidationId(): string {
    return this.resource.getAttString('InvalidationId');
  }

  /** `Completed`, `InProgress` or `None`, as of the moment when the deployment returned. */
  public get invalidationStatus(): string {
    return this.resource.getAttString('InvalidationStatus');
  }

  /** Adds a source after the others, unless the same zip is already among them. */
  public addSource(source: s3deploy.ISource): void {
    const added = source.bind(this, { handlerRole: this.policy });
    const place = ({ bucket, zipObjectKey }: s3deploy.SourceConfig): string =>
      JSON.stringify([Stack.of(this).resolve(bucket.bucketName), zipObjectKey]);
    if (added.markers || !this.sources.some((known) => !known.markers && place(known) === place(added))) {
      this.sources.push(added);
    }
  }
}

/**
 * Makes the provider a child of the stack. Inside the deployment its role would inherit the deployment's dependencies,
 * and depending on a bucket or key whose policy names `handlerRole` would be a cycle.
 */
function ownProvider(deployment: Construct, props: BucketDeploymentProps): BucketDeploymentProvider {
  const path = pathInStack(deployment);
  return new BucketDeploymentProvider(Stack.of(deployment), `${path.join('')}Provider${shortHash(path)}`, props);
}

function providerHash(deployment: Construct, provider: BucketDeploymentProvider): string {
  const stack = Stack.of(provider);
  const stackName = Token.isUnresolved(stack.stackName) ? stack.node.path : stack.stackName;
  return shortHash([stack === Stack.of(deployment) ? '' : stackName, pathInStack(provider)]);
}
