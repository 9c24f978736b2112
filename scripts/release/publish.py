"""Uploads a built release, with the accounts that the caller is signed in to."""

import shlex
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from . import checksums, sbom, serverless_repo
from .platforms import LAMBDA_PLATFORMS
from .project import NAME, REPOSITORY, ROOT, VERSION, ReleaseError, run

REGISTRIES = ["crates", "pypi", "npm", "sam"]


def commands(registry: str, dist: Path, bucket: str | None) -> list[list[str]]:
    if registry == "crates":
        return [["cargo", "publish", "--locked", "-p", f"{NAME}-handler", "-p", NAME]]
    if registry == "pypi":
        return [
            [
                "twine",
                "upload",
                "--skip-existing",
                *map(str, sorted(dist.glob("bucket_deployer*.whl"))),
            ]
        ]
    if registry == "npm":
        # npm passes over an optional dependency that is not there yet, so the launcher goes last.
        launcher = dist / f"{NAME}-{VERSION}.tgz"
        tarballs = [*sorted(set(dist.glob(f"{NAME}-*.tgz")) - {launcher}), launcher]
        return [["npm", "publish", str(tarball)] for tarball in tarballs]
    if not bucket:
        raise ReleaseError("`sam publish` needs a bucket for the code. Name one with --bucket")
    steps = []
    for architecture in LAMBDA_PLATFORMS:
        template = str(dist / serverless_repo.template_name(architecture))
        packaged = str(ROOT / "target" / f"packaged-{architecture}.yaml")
        output = ["--s3-bucket", bucket, "--output-template-file", packaged]
        steps += [["sam", "package", "-t", template, *output], ["sam", "publish", "-t", packaged]]
    return steps


def refuse_unless_ready() -> None:
    if (urlsplit(REPOSITORY).hostname or "").endswith(".invalid"):
        raise ReleaseError("set `repository` in Cargo.toml, and build the release again")
    is_tagged = f"v{VERSION}" in run("git", "tag", "--points-at=HEAD").split()
    if not is_tagged or run("git", "status", "--porcelain"):
        raise ReleaseError(
            f"the crates come from this checkout, which must be v{VERSION}, unchanged"
        )


def publish(registries: list[str], dist: Path, bucket: str | None, dry_run: bool) -> None:
    checksums.verify(dist)
    if not (dist / sbom.FILE).is_file():
        raise ReleaseError(f"{dist} holds another version than {VERSION}")
    steps = [step for registry in registries for step in commands(registry, dist, bucket)]
    if not dry_run:
        refuse_unless_ready()
    for step in steps:
        print(shlex.join(step), flush=True)
        # The tools keep the terminal, because they may ask for a one-time password.
        if not dry_run and subprocess.run(step, cwd=ROOT).returncode:
            raise ReleaseError("that step failed. Those before it are done, and none after it")
