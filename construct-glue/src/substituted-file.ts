import { existsSync, readFileSync } from 'node:fs';
import { FileSystem } from 'aws-cdk-lib';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import type { Construct } from 'constructs';
import { BucketDeployment } from './bucket-deployment';
import type { BucketDeploymentProvider } from './provider';

/** The props of the CDK's `DeployTimeSubstitutedFile`, and a provider to share. */
export interface DeployTimeSubstitutedFileProps extends s3deploy.DeployTimeSubstitutedFileProps {
  /**
   * A provider shared with other deployments.
   *
   * @default - that of `BucketDeploymentProvider.forStack`, or else one of the file's own
   */
  readonly provider?: BucketDeploymentProvider;
}

/** Deploys one local text file, with each `{{ name }}` in it replaced by a value that may be known only at deploy time. */
export class DeployTimeSubstitutedFile extends BucketDeployment {
  /** The file's key in the bucket. */
  public readonly objectKey: string;

  constructor(scope: Construct, id: string, props: DeployTimeSubstitutedFileProps) {
    const { source, substitutions, destinationKey, ...rest } = props;
    if (!existsSync(source)) {
      throw new Error(`${scope.node.path}/${id}: the source file ${source} does not exist`);
    }
    const values = new Map(Object.entries(substitutions));
    const text = readFileSync(source, 'utf8').replace(
      /\{\{\s*(\w+)\s*\}\}/g,
      (placeholder, name: string) => values.get(name) ?? placeholder,
    );
    const key = destinationKey ?? FileSystem.fingerprint(source);
    super(scope, id, { extract: true, prune: false, ...rest, sources: [s3deploy.Source.data(key, text)] });
    this.objectKey = key;
  }

  /** The destination bucket. What refers to it through this member is created after the file is in place. */
  public get bucket(): s3.IBucket {
    return this.deployedBucket;
  }
}
