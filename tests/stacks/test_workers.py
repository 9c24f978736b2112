"""The template's state machine, with the real workers."""

import json
import random
import re

import pytest

from cloud import ARTIFACTS, Cloud, Stack, zipped
from templates import deployment

MIB = 1 << 20
FIRST = {f"film/{n}.bin": random.Random(n).randbytes(MIB) for n in range(3)} | {"old.js": b"old"}
SECOND = {f"film/{name}.bin": bytes(MIB) for name in "abcde"} | {"index.html": b"page"}


@pytest.fixture
def workers(cloud: Cloud, provider: str, bucket: str) -> Stack:
    return cloud.stack(f"{bucket}-provider").deploy(
        provider,
        DestinationBucketArns=f"arn:aws:s3:::{bucket}",
        SourceBucketArns=f"arn:aws:s3:::{ARTIFACTS}",
        MaxWorkers="2",
    )


def configure(cloud: Cloud, workers: Stack, fan_out_bytes: int, timeout: int) -> None:
    api, function = cloud.client("lambda"), workers.resources()["Function"]
    environment = api.get_function_configuration(FunctionName=function)["Environment"]
    environment["Variables"]["BUCKET_DEPLOYER_FAN_OUT_BYTES"] = str(fan_out_bytes)
    api.update_function_configuration(
        FunctionName=function, Environment=environment, Timeout=timeout
    )


def executions(cloud: Cloud, workers: Stack) -> list[dict]:
    """From the oldest to the newest."""
    api = cloud.client("stepfunctions")
    listed = api.list_executions(stateMachineArn=workers.resources()["StateMachine"])["executions"]
    return [api.describe_execution(executionArn=each["executionArn"]) for each in reversed(listed)]


def test_workers_write_a_release_and_dead_ones_fail_the_next(
    cloud: Cloud, bucket: str, workers: Stack
) -> None:
    def release(name: str, files: dict[str, bytes]) -> dict:
        key = cloud.upload(f"{bucket}/{name}.zip", zipped(files))
        site = deployment(bucket, key, ServiceToken=workers.outputs()["ServiceToken"])
        return {"Resources": {"Site": site}}

    configure(cloud, workers, fan_out_bytes=MIB, timeout=900)
    stack = cloud.stack(bucket).deploy(release("first", FIRST))
    assert cloud.files(bucket) == FIRST
    [execution] = executions(cloud, workers)
    outputs = json.loads(execution["output"])
    assert len(outputs) == len(json.loads(execution["input"])["Items"])
    assert not [output for output in outputs if "Error" in output]
    before = cloud.versions(bucket)

    dying = zipped({"bootstrap": b"#!/bin/sh\nexit 1\n"})
    worker = workers.resources()["Worker"]
    cloud.client("lambda").update_function_code(FunctionName=worker, ZipFile=dying)
    # After a failure the function waits out its workers, for as long as its own timeout allows.
    # The first release is now too small for workers, so the rollback does not meet the dead ones.
    configure(cloud, workers, fan_out_bytes=4 * MIB, timeout=20)
    stack.deploy(release("second", SECOND), "UPDATE_ROLLBACK_COMPLETE")

    assert re.search(r"film/\w+\.bin.* kept failing", stack.failures())
    assert (cloud.files(bucket), cloud.versions(bucket)) == (FIRST, before)
    [_, execution] = executions(cloud, workers)
    outputs = json.loads(execution["output"])
    assert {tuple(output) for output in outputs} == {("Error", "Cause")}
    api = cloud.client("stepfunctions")
    history = api.get_execution_history(executionArn=execution["executionArn"])["events"]
    assert [event["type"] for event in history].count("TaskFailed") == 4 * len(outputs)
