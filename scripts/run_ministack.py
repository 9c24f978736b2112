"""Runs ministack, a local CloudFormation engine, on loopback only.

    make ministack
    .tools/ministack/bin/python scripts/run_ministack.py [--port PORT]

The only line on stdout is the port, printed once it accepts connections. Logs go to stderr.
SIGTERM or Ctrl-C ends the server and its Lambda processes.

It is brought closer to CloudFormation where the tests depend on that:

- A bucket gets its `Tags` and its stack's system tags, and cannot be deleted while it has objects.
- Nested stacks can be updated, and deleted by `sam delete`.
- Invalidations complete at once, except while their distribution has the tag `hold-invalidations`.
  Give it the value 0, and it counts the answers that said InProgress.
"""

import argparse
import contextlib
import os
import re
import socket
import sys
import tempfile
import threading
import time
from typing import Any, TextIO

HOST = "127.0.0.1"

Properties = dict[str, Any]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def isolate(port: int, scratch: str) -> None:
    """Sets the environment, which ministack reads on import and hands on to its functions."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://{HOST}:{port}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        BIND_HOST=HOST,
        GATEWAY_PORT=str(port),
        MINISTACK_HOST=HOST,
        IOT_MTLS_ENABLED="0",
        SFTP_ENABLED="0",
        DOCKER_HOST=f"unix://{scratch}/no-docker.sock",
        LAMBDA_EXECUTOR="local",
        TMPDIR=scratch,
    )
    tempfile.tempdir = scratch


def mend_buckets() -> None:
    from ministack.services import s3
    from ministack.services.cloudformation import provisioners

    handlers = provisioners._RESOURCE_HANDLERS["AWS::S3::Bucket"]
    create, update, delete = handlers["create"], handlers["update"], handlers["delete"]

    def declared(properties: Properties) -> dict[str, str]:
        return {
            tag["Key"]: str(tag["Value"]).lower()
            if isinstance(tag["Value"], bool)
            else str(tag["Value"])
            for tag in properties.get("Tags") or []
        }

    def create_bucket(logical_id: str, properties: Properties, stack: str) -> Any:
        name, attributes = create(logical_id, properties, stack)
        s3._bucket_tags[name] = declared(properties) | {
            "aws:cloudformation:logical-id": logical_id,
            "aws:cloudformation:stack-id": provisioners._cr_stack_id(stack),
            "aws:cloudformation:stack-name": stack,
        }
        return name, attributes

    def update_bucket(physical_id: str, old: Properties, new: Properties, stack: str) -> Any:
        name, attributes = update(physical_id, old, new, stack)
        # CloudFormation tags key by key, so tags from outside the template survive.
        removed = declared(old)
        others = {k: v for k, v in (s3._bucket_tags.get(name) or {}).items() if k not in removed}
        s3._bucket_tags[name] = others | declared(new)
        return name, attributes

    def delete_bucket(name: str, properties: Properties) -> None:
        if (s3._buckets.get(name) or {}).get("objects"):
            raise ValueError(f"The bucket {name} is not empty")
        delete(name, properties)
        s3._bucket_tags.pop(name, None)

    handlers.update(create=create_bucket, update=update_bucket, delete=delete_bucket)


def mend_nested_stacks(port: int) -> None:
    from ministack.services import cloudformation
    from ministack.services.cloudformation import provisioners

    update = provisioners._update_resource
    get_template = cloudformation._ACTION_HANDLERS["GetTemplate"]

    def update_keeping_attributes(
        kind: str,
        physical_id: str,
        old: Properties,
        new: Properties,
        stack: str,
        logical_id: str | None = None,
        attributes: Properties | None = None,
    ) -> Any:
        # A nested stack passes none, so its unchanged resources would lose theirs.
        if attributes is None:
            resources = (cloudformation._stacks.get(stack) or {}).get("_resources", {})
            attributes = resources.get(logical_id, {}).get("Attributes")
        return update(kind, physical_id, old, new, stack, logical_id, attributes)

    def get_template_with_s3_urls(parameters: Properties) -> Any:
        # To remove artifacts `sam delete` parses each TemplateURL, and knows only S3's own forms.
        status, headers, body = get_template(parameters)
        local = rb"(TemplateURL\W[^\n/]{0,20})" + re.escape(f"http://{HOST}:{port}/".encode())
        return status, headers, re.sub(local, rb"\1s3://", body)

    provisioners._update_resource = update_keeping_attributes
    cloudformation._ACTION_HANDLERS["GetTemplate"] = get_template_with_s3_urls


def allow_slow_invalidations() -> None:
    from ministack.services import cloudfront

    describe = cloudfront._build_invalidation_xml

    def describe_held(root: Any, invalidation: Properties) -> None:
        holds = [
            tag
            for name, distribution in cloudfront._distributions.items()
            if invalidation in cloudfront._invalidations.get(name, [])
            for tag in cloudfront._tags.get(distribution["ARN"], [])
            if tag["Key"] == "hold-invalidations"
        ]
        for tag in holds:
            tag["Value"] = str(int(tag["Value"]) + 1)
        describe(root, invalidation | ({"Status": "InProgress"} if holds else {}))

    cloudfront._build_invalidation_xml = describe_held


def announce(port: int, out: TextIO) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                break
        time.sleep(0.05)
    print(port, file=out, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run ministack on loopback and print its port.")
    parser.add_argument("--port", type=int, help="default: a free one")
    port = parser.parse_args().port or free_port()
    # ministack parses the command line too, and prints a banner.
    del sys.argv[1:]
    out = sys.stdout
    with (
        tempfile.TemporaryDirectory(prefix="ministack-", ignore_cleanup_errors=True) as scratch,
        contextlib.redirect_stdout(sys.stderr),
    ):
        isolate(port, scratch)
        from ministack import app
        from ministack.core import lambda_runtime

        mend_buckets()
        mend_nested_stacks(port)
        allow_slow_invalidations()
        threading.Thread(target=announce, args=(port, out), daemon=True).start()
        try:
            app.main()
        finally:
            lambda_runtime.reset()


if __name__ == "__main__":
    main()
