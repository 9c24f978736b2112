"""Prints the template of a stack that is written in Python."""

import json

import aws_cdk as cdk
import jsii
from aws_cdk import aws_s3 as s3
from aws_cdk.aws_s3_deployment import CacheControl, ISource, Source, SourceConfig
from bucket_deployer_cdk import BucketDeployment, FileRule, FileRules, Rewrite


@jsii.implements(ISource)
class Build:
    def bind(self, scope, context):
        bucket = s3.Bucket.from_bucket_name(scope, "Builds", "builds")
        bucket.grant_read(context.handler_role)
        return SourceConfig(bucket=bucket, zip_object_key="build.zip")


app = cdk.App()
stack = cdk.Stack(app, "Stack")
site = BucketDeployment(
    stack,
    "Site",
    sources=[Source.data("index.html", "page")],
    destination_bucket=s3.Bucket(stack, "Bucket"),
    memory_limit=256,
    rewrite=Rewrite.ALWAYS,
    rules=[
        *FileRules.single_page_app(),
        FileRule(match=["*.txt"], cache_control=[CacheControl.no_store()]),
    ],
)
site.add_source(Build())
print(json.dumps(app.synth().get_stack_by_name("Stack").template))
