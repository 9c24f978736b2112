#!/bin/sh
# Installs the CDK's BucketDeployment handler into the given folder, as the reference for tests and the benchmark.
set -eu

cdk=2.278.0
awscli_layer=2.2.297
python=3.13
awslambdaric=4.2.3
boto3=1.45.8

rm -rf "$1"
mkdir -p "$1/download" "$1/task"
cd "$1"
root=$PWD

micromamba create --yes --quiet --prefix "$root/env" --channel conda-forge "python=$python" pip
env/bin/python -m pip install --quiet --root-user-action=ignore "awslambdaric==$awslambdaric" "boto3==$boto3"

(cd download && npm pack --silent "aws-cdk-lib@$cdk" "@aws-cdk/asset-awscli-v1@$awscli_layer" >/dev/null)
tar -xzOf "download/aws-cdk-asset-awscli-v1-$awscli_layer.tgz" package/lib/layer.zip >download/layer.zip
env/bin/python -m zipfile -e download/layer.zip opt

# Lambda's fixed paths become ours, and each sandbox gets its own /tmp.
tar -xzOf "download/aws-cdk-lib-$cdk.tgz" \
    package/custom-resource-handlers/dist/aws-s3-deployment/bucket-deployment-handler/index.py |
    sed -e "s|/opt/awscli/aws|$root/opt/awscli/aws|" \
        -e 's|"/tmp/aws_cli_config"|os.environ["TMPDIR"] + "/aws_cli_config"|' >task/index.py

# Content types come from Python's own table, whatever /etc/mime.types this machine has.
{
    echo "#!$root/env/bin/python"
    echo "import mimetypes; mimetypes.knownfiles.clear()"
    tail -n +2 opt/awscli/aws
} >download/aws
install -m 755 download/aws opt/awscli/aws

rm -rf download
