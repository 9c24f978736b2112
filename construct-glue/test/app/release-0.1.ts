// The types of release 0.1. This file stops compiling if one of them changes, so add to it and never edit it.
import type { Duration, aws_cloudfront as cloudfront, aws_ec2 as ec2, aws_iam as iam, aws_lambda as lambda, aws_logs as logs } from 'aws-cdk-lib';
import type * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import type * as ours from 'bucket-deployer-cdk';

type Same<A, B> = [A, B] extends [B, A] ? true : false;

/** True if `Now` has each prop of `Then` in the same type, and requires no other. */
type Keeps<Now, Then> = keyof Then extends keyof Now ? (Then extends Now ? Same<Pick<Now, keyof Then & keyof Now>, Then> : false) : false;

type FunctionSettings = Partial<{ architecture: lambda.Architecture; timeout: Duration; reporterInVpc: boolean }>;

type Invalidation = { distribution: cloudfront.IDistributionRef; paths?: string[] };

type FileRule = { match: string[] } & Partial<
  Record<'contentType' | 'contentEncoding' | 'contentDisposition' | 'contentLanguage' | 'websiteRedirectLocation', string> &
    Record<'metadata' | 'tags' | 'substitute', Record<string, string>> & {
      cacheControl: s3deploy.CacheControl[];
      storageClass: s3deploy.StorageClass;
      stage: number;
      keepPrevious: boolean;
    }
>;

type DeploymentProps = s3deploy.BucketDeploymentProps &
  FunctionSettings &
  Partial<
    Record<'allowEmpty' | 'continueOnError' | 'earlyCompletion', boolean> &
      Record<'expectedBucketOwner' | 'ownerTag', string> &
      Record<'sourceVersionIds' | 'destinationFileNames', string[]> & {
        rules: FileRule[];
        files: Record<string, string>;
        sourceLayers: lambda.ILayerVersion[];
        pruneScope: ours.PruneScope;
        deleteScope: ours.DeleteScope;
        onExisting: ours.OnExisting;
        rewrite: ours.Rewrite;
        invalidations: Invalidation[];
        serviceTimeout: Duration;
        provider: ours.BucketDeploymentProvider;
      }
  >;

type ProviderProps = FunctionSettings &
  Partial<{
    memoryLimit: number;
    role: iam.IRole;
    vpc: ec2.IVpc;
    vpcSubnets: ec2.SubnetSelection;
    securityGroups: ec2.ISecurityGroup[];
    logGroup: logs.ILogGroupRef;
    logRetention: logs.RetentionDays;
  }>;

export const props: [
  Keeps<ours.BucketDeploymentProps, DeploymentProps>,
  Keeps<ours.BucketDeploymentProviderProps, ProviderProps>,
  Keeps<ours.DeployTimeSubstitutedFileProps, s3deploy.DeployTimeSubstitutedFileProps & { provider?: ours.BucketDeploymentProvider }>,
  Keeps<ours.FileRule, FileRule>,
  Keeps<ours.Invalidation, Invalidation>,
  Keeps<ours.SinglePageAppOptions, { hashedAssets?: string[] }>,
] = [true, true, true, true, true, true];

// A narrower type, a wider one and a missing prop must each show.
export const changes: [
  Keeps<{ a?: cloudfront.IDistribution }, { a?: cloudfront.IDistributionRef }>,
  Keeps<{ a?: string | number }, { a?: string }>,
  Keeps<{ a?: string }, { a?: string; b?: string }>,
] = [false, false, false];

export const members = ({ handler, role, logGroup }: ours.BucketDeploymentProvider): [lambda.IFunction, iam.IRole, logs.ILogGroupRef] => [
  handler,
  role,
  logGroup,
];

export type Passed = [
  ours.DeploymentSourceContext, ours.ISource, ours.JsonProcessingOptions, ours.MarkersConfig, ours.SourceConfig, ours.SourceDataOptions,
  ours.CacheControl, ours.MarkerEncoding, ours.ServerSideEncryption, ours.Source, ours.StorageClass,
];
