"""Parts from which the tests put their own templates together."""

from cloud import ARTIFACTS

TOKEN = {"Fn::GetAtt": ["Provider", "Outputs.ServiceToken"]}


def attribute(resource, name):
    return {"Fn::GetAtt": [resource, name]}


def deployment(bucket, source, **properties):
    return {
        "Type": "Custom::BucketDeployment",
        "Properties": {
            "ServiceToken": TOKEN,
            "ServiceTimeout": 300,
            "SourceBucketNames": [ARTIFACTS],
            "SourceObjectKeys": [source],
            "DestinationBucketName": bucket,
            **properties,
        },
    }


def with_provider(url, bucket, resources, **parameters):
    """A template that nests the provider beside `resources`."""
    scope = {
        "DestinationBucketArns": f"arn:aws:s3:::{bucket}",
        "SourceBucketArns": f"arn:aws:s3:::{ARTIFACTS}",
    }
    nested = {
        "Type": "AWS::CloudFormation::Stack",
        "Properties": {"TemplateURL": url, "Parameters": scope | parameters},
    }
    return {"Resources": {"Provider": nested, **resources}, "Outputs": {"Token": {"Value": TOKEN}}}
