"""ministack keeps only the checksum of a multipart object's parts, never that of the whole."""

import random

from cloud import TARGET

MIB = 1 << 20


def test_a_file_in_parts_arrives_whole_and_is_then_skipped(cloud, bucket, tmp_path):
    files = {"big.bin": random.Random(1).randbytes(9 * MIB), "index.html": b"page"}
    for name, body in files.items():
        (tmp_path / name).write_bytes(body)
    deploy = [TARGET / "debug/bucket-deployer", "deploy", ".", f"s3://{bucket}"]

    ran = cloud.run(deploy, tmp_path)
    assert ran.returncode == 0, ran.stdout
    assert cloud.files(bucket) == files
    head = cloud.s3.head_object(Bucket=bucket, Key="big.bin", ChecksumMode="ENABLED")
    assert head["ChecksumCRC32"].endswith("-2")

    versions = cloud.versions(bucket)
    ran = cloud.run(deploy, tmp_path)
    assert ran.returncode == 0, ran.stdout
    assert cloud.versions(bucket) == versions
