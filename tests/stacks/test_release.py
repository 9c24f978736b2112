"""The steps of `make release` that need no optimised build. A script stands in for the binary."""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from release import checksums, crates, notices, npm, publish, sbom, versions, wheel
from release.build import refuse_build_paths
from release.layout import write_tree
from release.platforms import PLATFORMS
from release.project import REPOSITORY, ROOT, VERSION, ReleaseError

LEGAL = {"LICENSE": b"ours", notices.FILE: b"theirs"}
HOST = next(
    each
    for each in PLATFORMS.values()
    if each.is_linux and each.rust_target.startswith(os.uname().machine)
)


@pytest.fixture
def dist(tmp_path):
    names = [f"bucket-deployer-{a}.{kind}" for a in ("x86_64", "arm64") for kind in ("zip", "yaml")]
    write_tree(tmp_path / "dist", {name: name.encode() for name in names})
    return tmp_path / "dist"


@pytest.fixture
def program(tmp_path):
    file = tmp_path / "program"
    file.write_text('#!/bin/sh\nprintf "%s\\n" $$ "$@"\nexit 4\n')
    return file


def test_packing_again_under_another_umask_gives_the_same_bytes(dist, program):
    def pack(umask):
        before = os.umask(umask)
        try:
            return [each(HOST, program, LEGAL, dist) for each in (wheel.pack, npm.pack_platform)]
        finally:
            os.umask(before)

    first = [file.read_bytes() for file in pack(0o022)]
    assert [file.read_bytes() for file in pack(0o077)] == first


def test_a_package_needs_both_functions(dist, program):
    (dist / "bucket-deployer-arm64.zip").unlink()
    with pytest.raises(ReleaseError, match=r"lacks bucket-deployer-arm64\.zip"):
        wheel.pack(HOST, program, LEGAL, dist)


def test_the_npm_launcher_becomes_the_binary_or_says_what_is_missing(dist, program, tmp_path):
    def install(tarball):
        command = ["npm", "install", "--offline", "--no-audit", "--prefix", tmp_path, tarball]
        subprocess.run([*command, "--cache", tmp_path / "cache"], check=True)

    launcher = tmp_path / "node_modules/.bin/bucket-deployer"
    install(npm.pack_launcher([HOST], LEGAL, dist))
    alone = subprocess.run([launcher], capture_output=True, text=True)
    assert alone.returncode == 1
    assert alone.stderr.startswith(f"error: bucket-deployer-{HOST.name} is not installed")

    tarball = npm.pack_platform(HOST, program, LEGAL, dist)
    with tarfile.open(tarball) as archive:
        assert "scripts" not in json.load(archive.extractfile("package/package.json"))
    install(tarball)
    with subprocess.Popen([launcher, "two words", "-e"], stdout=subprocess.PIPE, text=True) as ran:
        # With the same process id, each signal reaches the binary once.
        assert ran.stdout.read().splitlines() == [str(ran.pid), "two words", "-e"]
    assert ran.returncode == 4


def test_a_binary_that_names_a_build_folder_is_refused(program):
    program.write_bytes(b"panicked at /home/me/.cargo/src/lib.rs")
    refuse_build_paths(program, ["/home/you"])
    with pytest.raises(ReleaseError, match="names /home/me 1 times"):
        refuse_build_paths(program, ["/home/you", "/home/me"])


def test_the_sbom_holds_what_is_linked_and_nothing_of_the_tests():
    document = json.loads(sbom.text({"linux-x64": "1.2.3"}))
    components = {each["bom-ref"]: each for each in document["components"]}
    names = {each["name"] for each in components.values()}
    assert {"bucket-deployer-handler", "aws-sdk-s3", "ring", "clap", "rust-std"} <= names
    assert names.isdisjoint({"s3s", "rcgen", "syn", "cc", "windows-sys"})

    graph = {entry["ref"]: entry["dependsOn"] for entry in document["dependencies"]}
    reached = [document["metadata"]["component"]["bom-ref"]]
    for ref in reached:
        reached += [needed for needed in graph[ref] if needed not in reached]
    assert set(reached[1:]) == set(components)

    [ring] = [each for each in components.values() if each["name"] == "ring"]
    [crate] = [each for each in crates.shipped() if each.name == "ring"]
    registry = crate.folder.parent
    download = registry.parents[1] / "cache" / registry.name / f"{crate.folder.name}.crate"
    assert ring["hashes"][0]["content"] == hashlib.sha256(download.read_bytes()).hexdigest()


def test_the_notices_name_every_crate_and_the_c_libraries_in_them():
    text = notices.text()
    expected = [f"\n{crate.name} {crate.version} (" for crate in crates.shipped() if crate.sha256]
    assert len(expected) > 100
    assert [line for line in expected if line not in text] == []
    for words in (
        "Eric Biggers",
        "For Zstandard software",
        "LLVM Exceptions to",
        "UNICODE LICENSE",
    ):
        assert words in text


def test_a_crate_with_no_licence_text_is_refused(tmp_path):
    crate = dataclasses.replace(crates.shipped()[0], folder=tmp_path, license="Zlib")
    with pytest.raises(ReleaseError, match="no licence file"):
        notices.license_texts(crate)


def test_checksums_cover_the_release_and_not_a_site_beside_it(dist):
    (dist / "index.html").write_text("mine")
    (dist / checksums.FILE).write_text(checksums.text(dist))
    checked = subprocess.check_output(["sha256sum", "--check", checksums.FILE], cwd=dist, text=True)
    assert checked.count(": OK") == 4
    checksums.verify(dist)

    (dist / "bucket-deployer-arm64.zip").write_text("changed")
    (dist / "bucket-deployer-0.0.1.tgz").write_text("added")
    with pytest.raises(ReleaseError, match=r"0\.0\.1\.tgz, bucket-deployer-arm64\.zip"):
        publish.publish(["npm"], dist, None, dry_run=True)


def test_the_npm_launcher_is_published_after_what_it_needs(dist):
    names = [f"bucket-deployer-{part}{VERSION}.tgz" for part in ("cdk-", "linux-x64-", "")]
    write_tree(dist, dict.fromkeys(names, b""))
    assert [Path(step[-1]).name for step in publish.commands("npm", dist, None)] == names


def test_a_placeholder_address_is_never_published(monkeypatch):
    monkeypatch.setattr(publish, "REPOSITORY", "https://nowhere.invalid/project")
    with pytest.raises(ReleaseError, match="set `repository`"):
        publish.refuse_unless_ready()


def test_a_stray_version_address_or_tag_is_reported(tmp_path):
    manifests = [
        "construct-glue/package.json",
        "construct-glue/package-lock.json",
        "cli/Cargo.toml",
    ]
    write_tree(tmp_path, {name: (ROOT / name).read_bytes() for name in manifests})
    shutil.copy(ROOT / "CHANGELOG.md", tmp_path)
    assert versions.problems(tmp_path, [], f"v{VERSION}") == []

    (tmp_path / "page.md").write_text(f"npm install bucket-deployer-cdk-0.0.9.tgz # {REPOSITORY}")
    assert versions.problems(tmp_path, [Path("page.md")], "v0.0.9") == [
        f"page.md has 0.0.9, not {VERSION}",
        f"the tag is v0.0.9, not v{VERSION}",
        "page.md repeats the repository's address, which belongs in Cargo.toml",
    ]
