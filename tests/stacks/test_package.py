"""The checks and files of `make package-lambda`, tried on the unoptimised binary."""

import platform
import zipfile

import pytest
from cfnlint.decode import cfn_yaml

import package_lambda
from package_lambda import PackageError

HOST, OTHER = ("x86_64", "arm64") if platform.machine() == "x86_64" else ("arm64", "x86_64")


def test_a_binary_for_a_newer_glibc_is_refused(binary):
    needed = package_lambda.check(binary, HOST, available=(99,))
    assert needed > (2, 17)
    assert package_lambda.check(binary, HOST, available=needed) == needed
    with pytest.raises(PackageError, match=r"needs glibc 2\.\d+, and Lambda has 2\.9"):
        package_lambda.check(binary, HOST, available=(2, 9))


def test_a_binary_for_another_architecture_is_refused(binary):
    with pytest.raises(PackageError, match=f"not {OTHER}"):
        package_lambda.check(binary, OTHER)


def test_the_zip_holds_an_executable_bootstrap_and_no_build_time(binary, lambda_zip):
    with zipfile.ZipFile(lambda_zip) as archive:
        [entry] = archive.infolist()
        assert (entry.filename, entry.external_attr >> 16) == ("bootstrap", 0o100755)
        assert entry.date_time == (1980, 1, 1, 0, 0, 0)
        assert archive.read(entry) == binary.read_bytes()


def test_a_prebuilt_template_takes_only_the_architecture_of_its_zip():
    template = cfn_yaml.loads(package_lambda.prebuilt_template("code.zip", "arm64"))
    architecture = template["Parameters"]["Architecture"]
    assert (architecture["Default"], architecture["AllowedValues"]) == ("arm64", ["arm64"])
    for function in ("Function", "Reporter", "Worker"):
        assert template["Resources"][function]["Properties"]["Code"] == "code.zip"
        assert "BuildMethod" not in template["Resources"][function]["Metadata"]
