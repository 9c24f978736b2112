"""Prints the template of a stack that is written in Python. Its argument is a folder."""

import json
import sys

import aws_cdk as cdk
import jsii
from aws_cdk import aws_cloudfront as cloudfront
from aws_cdk import aws_s3 as s3
from aws_cdk.aws_s3_deployment import CacheControl, ISource, Source, SourceConfig
from bucket_deployer_cdk import (
    BucketDeployment,
    DeleteLimit,
    FileRule,
    FileRules,
    FolderSource,
    PackagedSource,
    Rewrite,
)


@jsii.implements(ISource)
class Build:
    def bind(self, scope, context):
        bucket = s3.Bucket.from_bucket_name(scope, "Builds", "builds")
        bucket.grant_read(context.handler_role)
        return SourceConfig(bucket=bucket, zip_object_key="build.zip")


def distribution(scope):
    """Newer versions of the CDK take a CfnDistribution, and so did release 0.1."""
    if not hasattr(cloudfront.CfnDistribution, "distribution_ref"):
        return cloudfront.Distribution.from_distribution_attributes(
            scope, "Cdn", distribution_id="E1", domain_name="cdn.test"
        )
    behavior = {"targetOriginId": "bucket", "viewerProtocolPolicy": "allow-all"}
    config = {"enabled": True, "defaultCacheBehavior": behavior}
    return cloudfront.CfnDistribution(scope, "Cdn", distribution_config=config)


app = cdk.App()
stack = cdk.Stack(app, "Stack")
site = BucketDeployment(
    stack,
    "Site",
    sources=[Source.data("index.html", "page")],
    destination_bucket=s3.Bucket(stack, "Bucket"),
    distribution=distribution(stack),
    wait_for_distribution_invalidation=False,
    max_deletes=DeleteLimit.percent(25),
    max_workers=4,
    memory_limit=256,
    rewrite=Rewrite.ALWAYS,
    rules=[
        *FileRules.single_page_app(keep_for=cdk.Duration.days(7)),
        FileRule(match=["*.txt"], cache_control=[CacheControl.no_store()]),
    ],
)
site.add_source(Build())
site.add_source(FolderSource.bucket(s3.Bucket.from_bucket_name(stack, "Data", "data"), "maps"))
site.add_source(PackagedSource.asset(sys.argv[1], exclude=["*.map"]))
print(json.dumps(app.synth().get_stack_by_name("Stack").template))
