"""The provider's log level, its metrics, and logs that outlive a failed first deploy."""

import json

import pytest

from cloud import until, zipped
from templates import attribute, deployment, with_provider

METRICS = {
    "FilesWritten",
    "FilesUnchanged",
    "FilesDeleted",
    "BytesWritten",
    "Duration",
    "Warnings",
    "Failures",
}


def logged(cloud, group):
    """The function's own lines in a log group, once there are any."""

    def lines():
        events = cloud.client("logs").filter_log_events(logGroupName=group)["events"]
        texts = [text for event in events for text in event["message"].splitlines()]
        return [json.loads(text) for text in texts if text.startswith("{")]

    return until(f"lines in {group}", lines)


@pytest.fixture
def deploy(cloud, provider_url, bucket):
    """Deploys one file, and gives the function's logging settings and its lines."""

    def run(**parameters):
        source = cloud.upload(f"{bucket}.zip", zipped({"index.html": b"page"}))
        resources = {"Site": deployment(bucket, source)}
        template = with_provider(provider_url, bucket, resources, **parameters)
        template["Outputs"]["Logs"] = {"Value": attribute("Provider", "Outputs.LogGroupName")}
        outputs = cloud.stack(bucket).deploy(template).outputs()
        function = cloud.client("lambda").get_function_configuration(FunctionName=outputs["Token"])
        return function["LoggingConfig"], logged(cloud, outputs["Logs"])

    return run


@pytest.mark.parametrize(
    ("parameters", "levels"), [({}, ["INFO"]), ({"LogLevel": "DEBUG"}, ["DEBUG", "INFO"])]
)
def test_the_log_level_reaches_the_function_and_lambda(deploy, parameters, levels):
    config, lines = deploy(**parameters)
    assert (config["LogFormat"], config["ApplicationLogLevel"]) == ("JSON", levels[0])
    assert {line["level"] for line in lines} == set(levels)
    assert not any("_aws" in line for line in lines)


def test_metrics_pass_any_log_level(deploy, bucket):
    config, [line] = deploy(LogLevel="ERROR", MetricsNamespace="Team/Sites")
    assert config["LogFormat"] == "Text"
    assert "ApplicationLogLevel" not in config

    [directive] = line["_aws"]["CloudWatchMetrics"]
    assert directive["Namespace"] == "Team/Sites"
    assert {metric["Name"] for metric in directive["Metrics"]} == METRICS
    assert (line["StackName"], line["LogicalResourceId"]) == (bucket, "Site")
    assert (line["FilesWritten"], line["Failures"]) == (1, 0)


def test_logs_outlive_a_failed_first_deploy_only_if_retained(cloud, provider_url, bucket):
    def groups_left(retain):
        name = f"{bucket}-{retain}"
        resources = {"Site": deployment(bucket, "missing.zip")}
        template = with_provider(provider_url, bucket, resources, RetainLogs=retain)
        cloud.stack(name).deploy(template, "ROLLBACK_COMPLETE")
        pages = cloud.client("logs").get_paginator("describe_log_groups").paginate()
        groups = [group["logGroupName"] for page in pages for group in page["logGroups"]]
        return [group for group in groups if name in group]

    assert groups_left("false") == []
    [group] = groups_left("true")
    assert "missing.zip" in json.dumps(logged(cloud, group))
