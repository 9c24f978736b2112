"""Dependents read the deployment's attributes while Custom::InvalidationWait holds the stack."""

import pytest

from cloud import ACCOUNT, until, zipped
from templates import TOKEN, attribute, deployment, with_provider

SITE = {"index.html": b"page", "app.js": b"code"}
HOLD = "hold-invalidations"


@pytest.fixture
def distribution(cloud, name):
    """A distribution whose invalidations stay in progress until its tag is removed."""
    config = {
        "CallerReference": name,
        "Comment": "",
        "Enabled": True,
        "Origins": {"Quantity": 1, "Items": [{"Id": "site", "DomainName": "origin.invalid"}]},
        "DefaultCacheBehavior": {"TargetOriginId": "site", "ViewerProtocolPolicy": "allow-all"},
    }
    api = cloud.client("cloudfront")
    made = api.create_distribution(DistributionConfig=config)["Distribution"]
    api.tag_resource(Resource=made["ARN"], Tags={"Items": [{"Key": HOLD, "Value": "0"}]})
    return made["Id"]


def arn(distribution):
    return f"arn:aws:cloudfront::{ACCOUNT}:distribution/{distribution}"


def wait(distribution, invalidation):
    return {
        "Type": "Custom::InvalidationWait",
        "Properties": {
            "ServiceToken": TOKEN,
            "ServiceTimeout": 300,
            "DistributionId": distribution,
            "InvalidationId": invalidation,
        },
    }


@pytest.fixture
def site(cloud, bucket, distribution):
    source = cloud.upload(f"{bucket}.zip", zipped(SITE))
    return deployment(
        bucket,
        source,
        RetainOnDelete=False,
        DistributionId=distribution,
        WaitForDistributionInvalidation=False,
    )


def test_a_dependent_reads_the_attributes_while_the_stack_waits(
    cloud, provider_url, bucket, distribution, site
):
    read = [attribute("Site", key) for key in ("Uploaded", "InvalidationStatus", "InvalidationId")]
    read.append({"Fn::Select": [0, attribute("Site", "SourceObjectKeys")]})
    dependent = {
        "Type": "AWS::SSM::Parameter",
        "Properties": {"Name": bucket, "Type": "String", "Value": {"Fn::Join": [" ", read]}},
    }
    # ministack creates resources one at a time, and takes those that are ready by name.
    resources = {
        "Site": site,
        "Dependent": dependent,
        "Wait": wait(distribution, attribute("Site", "InvalidationId")),
    }
    stack = cloud.stack(bucket)
    stack.start(with_provider(provider_url, bucket, resources, DistributionArns=arn(distribution)))

    def wait_statuses():
        return {e["ResourceStatus"] for e in stack.events() if e["LogicalResourceId"] == "Wait"}

    until("the wait to begin", lambda: wait_statuses() or stack.failures())
    assert not stack.failures()
    api = cloud.client("cloudfront")
    [invalidation] = api.list_invalidations(DistributionId=distribution)["InvalidationList"][
        "Items"
    ]
    value = cloud.client("ssm").get_parameter(Name=bucket)["Parameter"]["Value"]
    assert value == f"2 InProgress {invalidation['Id']} {bucket}.zip"
    assert cloud.files(bucket) == SITE

    # A second look by the function shows that the first did not satisfy it.
    def looks():
        tags = api.list_tags_for_resource(Resource=arn(distribution))["Tags"]["Items"]
        return int(next(tag["Value"] for tag in tags if tag["Key"] == HOLD))

    seen = looks()
    until("two more polls", lambda: looks() >= seen + 2 or len(wait_statuses()) > 1)
    assert wait_statuses() == {"CREATE_IN_PROGRESS"}
    assert stack.status() == "CREATE_IN_PROGRESS"

    api.untag_resource(Resource=arn(distribution), TagKeys={"Items": [HOLD]})
    stack.settle("CREATE_COMPLETE")
    stack.delete()
    assert cloud.files(bucket) == {}


def test_a_failed_wait_rolls_the_stack_back(cloud, provider_url, bucket, distribution, site):
    resources = {"Site": site, "Wait": wait(distribution, "IUNKNOWN") | {"DependsOn": "Site"}}
    template = with_provider(provider_url, bucket, resources, DistributionArns=arn(distribution))
    stack = cloud.stack(bucket).deploy(template, expect="ROLLBACK_COMPLETE")
    assert "IUNKNOWN" in stack.failures()
    assert cloud.files(bucket) == {}
