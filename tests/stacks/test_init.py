"""What `bucket-deployer init` writes, around the unoptimised function. See also install/."""

import json
import shutil
import subprocess

import cfnlint.api
import pytest
from cfnlint.decode import cfn_yaml

import package_lambda
from cloud import TARGET, tree
from release.layout import write_tree


@pytest.fixture(scope="module")
def prebuilt(tmp_path_factory, lambda_zip):
    folder = tmp_path_factory.mktemp("prebuilt")
    archive = shutil.copy(lambda_zip, folder / "bucket-deployer-x86_64.zip")
    template = package_lambda.prebuilt_template(archive.name, "x86_64")
    archive.with_suffix(".yaml").write_text(template)
    return folder


def init(folder, prebuilt, pages, *arguments):
    write_tree(folder / "dist", {page: page.encode() for page in pages})
    command = [TARGET / "debug/bucket-deployer", "init", "--prebuilt", prebuilt, *arguments]
    subprocess.run(command, cwd=folder, check=True)
    return (folder / "template.yaml").read_text()


def test_sam_deploy_publishes_the_folder(cloud, prebuilt, tmp_path, name):
    init(tmp_path, prebuilt, ["index.html", "assets/app.js"], "--stack", name)
    cloud.sam(tmp_path, "deploy")
    outputs = cloud.existing_stack(name).outputs()
    assert cloud.files(outputs["BucketName"]) == tree(tmp_path / "dist")
    assert outputs["Warnings"] == ""


@pytest.mark.parametrize("arguments", [[], ["--large"]])
def test_the_template_passes_cfn_lint(prebuilt, tmp_path, arguments):
    template = init(tmp_path, prebuilt, ["index.html"], *arguments)
    # W3002 says that a local path needs packaging, which `sam deploy` does.
    config = cfnlint.api.ManualArgs(regions=["us-east-1"], ignore_checks=["W3002"])
    assert cfnlint.api.lint(template, config=config) == []


@pytest.mark.parametrize(
    "routes",
    [
        {"/": "index.html", "/cart/7": "index.html", "/a/": "index.html", "/404.html": "404.html"},
        {"/": "index.html", "/about": "about.html", "/docs/": "docs/index.html", "/a.js": "a.js"},
        {"/": "index.html", "/about": "about/index.html", "/v1.2/": "v1.2/index.html"},
    ],
)
def test_the_router_finds_the_pages_of_each_kind_of_site(prebuilt, tmp_path, routes):
    template = cfn_yaml.loads(init(tmp_path, prebuilt, routes.values()))
    code = template["Resources"]["Router"]["Properties"]["FunctionCode"]
    keys = f"{json.dumps(list(routes))}.map((uri) => handler({{request: {{uri}}}}).uri.slice(1))"
    script = f"{code}\nconsole.log(JSON.stringify({keys}))"
    assert json.loads(subprocess.check_output(["node"], input=script, text=True)) == [
        *routes.values()
    ]
