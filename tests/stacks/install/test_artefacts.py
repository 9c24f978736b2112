"""The files of dist/ agree with each other, and `sam publish` takes its templates."""

import io
import json
import re
import subprocess
import tarfile
import zipfile

import pytest
from cfnlint.decode import cfn_yaml
from loopback import serve

from cloud import ARTIFACTS
from release import checksums, notices, serverless_repo
from release.project import DIST, VERSION

ARCHITECTURES = ["x86_64", "arm64"]
# These are on the Serverless Application Repository's list of supported resources.
SUPPORTED = {
    "AWS::IAM::ManagedPolicy",
    "AWS::IAM::Policy",
    "AWS::IAM::Role",
    "AWS::Lambda::EventInvokeConfig",
    "AWS::Lambda::Function",
    "AWS::Logs::LogGroup",
    "AWS::StepFunctions::StateMachine",
}


def contents(name, data):
    """The content of each file in a package, and in any tarball that it holds."""
    if name.endswith(".tgz"):
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            return [archive.extractfile(entry).read() for entry in archive if entry.isfile()]
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {each: archive.read(each) for each in archive.namelist()}
    nested = [contents(each, files[each]) for each in files if each.endswith(".tgz")]
    return [*files.values(), *(file for tarball in nested for file in tarball)]


def test_the_checksums_cover_every_file():
    checked = subprocess.check_output(["sha256sum", "--check", checksums.FILE], cwd=DIST, text=True)
    assert checked.splitlines() == [f"{file.name}: OK" for file in checksums.release_files(DIST)]


@pytest.mark.parametrize(
    ("pattern", "holds_functions"),
    [
        ("bucket-deployer-*64.zip", False),
        (f"bucket-deployer-{VERSION}.tgz", False),
        ("bucket-deployer-linux-x64-*.tgz", True),
        ("bucket-deployer-linux-arm64-*.tgz", True),
        ("bucket_deployer-*_x86_64.whl", True),
        ("bucket_deployer-*_aarch64.whl", True),
        ("bucket-deployer-cdk-*.tgz", True),
        ("bucket_deployer_cdk-*.whl", True),
    ],
)
def test_each_package_holds_the_licences_and_the_same_functions(pattern, holds_functions):
    zips = [f"bucket-deployer-{each}.zip" for each in ARCHITECTURES if holds_functions]
    packages = list(DIST.glob(pattern))
    assert packages
    for package in packages:
        held = contents(package.name, package.read_bytes())
        wanted = ["LICENSE", notices.FILE, *zips]
        assert [name for name in wanted if (DIST / name).read_bytes() not in held] == []


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_sam_publish_sends_a_complete_application(cloud, tmp_path, monkeypatch, architecture):
    template = DIST / serverless_repo.template_name(architecture)
    packaged = tmp_path / "packaged.yaml"
    cloud.sam(tmp_path, "validate", "--lint", "-t", template)
    output = ["--s3-bucket", ARTIFACTS, "--output-template-file", packaged]
    cloud.sam(tmp_path, "package", "-t", template, *output)

    requests = []

    def repository(_url, path, body):
        requests.append((path, json.loads(body)))
        return {"applicationId": "arn:aws:serverlessrepo:us-east-1:000000000000:applications/test"}

    with serve(repository) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_SERVERLESSAPPLICATIONREPOSITORY", url)
        cloud.sam(tmp_path, "publish", "-t", packaged)

    def stored(key):
        return cloud.s3.get_object(Bucket=ARTIFACTS, Key=key)["Body"].read()

    [(path, sent)] = requests
    assert (path, sent["semanticVersion"]) == ("/applications", VERSION)
    assert re.fullmatch(r"[a-zA-Z0-9-]{1,140}", sent["name"])
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", sent["author"])
    for field, file in [("licenseUrl", "LICENSE"), ("readmeUrl", serverless_repo.README)]:
        assert stored(sent[field].removeprefix(f"s3://{ARTIFACTS}/")) == (DIST / file).read_bytes()
    resources = cfn_yaml.loads(sent["templateBody"])["Resources"]
    assert {resource["Type"] for resource in resources.values()} <= SUPPORTED
    code = stored(resources["Function"]["Properties"]["Code"]["S3Key"])
    is_equal = code == (DIST / f"bucket-deployer-{architecture}.zip").read_bytes()
    assert is_equal
