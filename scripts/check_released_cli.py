"""Checks that the command line of a release still compiles, unchanged, against today's library.

The release's `cli/` comes from git history. It goes to rustc with the libraries that the workspace
has built, because a second Cargo project would compile the AWS SDK again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str) -> bytes:
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        hint = " A shallow clone needs `git fetch --unshallow`." if command[0] == "git" else ""
        sys.exit(f"`{' '.join(command)}` failed.{hint}")
    return result.stdout


def built_libraries() -> dict[str, list[Path]]:
    """The workspace's compiled libraries by crate name, with one path for each version."""
    messages = output_of(
        "cargo", "build", "--workspace", "--locked", "--message-format=json-render-diagnostics"
    )
    libraries: dict[str, list[Path]] = {}
    for message in map(json.loads, messages.splitlines()):
        if message["reason"] == "compiler-artifact" and not message["executable"]:
            files = [Path(name) for name in message["filenames"]]
            libraries.setdefault(message["target"]["name"], []).append(files[0])
    return libraries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the commit of the release")
    commit: str = parser.parse_args().commit

    libraries = built_libraries()
    profile = libraries["bucket_deployer"][0].parent
    folder = profile.parent / "released-cli"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    archive = output_of("git", "archive", commit, "Cargo.toml", "cli")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    release = tomllib.loads((folder / "Cargo.toml").read_text())["workspace"]["package"]
    manifest = tomllib.loads((folder / "cli/Cargo.toml").read_text())

    command = ["rustc", "cli/src/main.rs", "--emit=metadata", f"--edition={release['edition']}"]
    command += ["-L", f"dependency={profile / 'deps'}"]
    for package in manifest["dependencies"]:
        crate = package.removesuffix("-handler").replace("-", "_")
        found = libraries.get(crate, [])
        if len(found) != 1:
            sys.exit(f"The release needs {package}, of which the workspace builds {len(found)}.")
        command += ["--extern", f"{crate}={found[0]}"]
    variables = {
        "CARGO_PKG_NAME": manifest["package"]["name"],
        "CARGO_PKG_DESCRIPTION": manifest["package"]["description"],
        "CARGO_PKG_VERSION": release["version"],
    }
    if subprocess.run(command, cwd=folder, env=os.environ | variables, check=False).returncode:
        sys.exit(f"The command line of {release['version']} no longer compiles.")
    print(f"The command line of {release['version']} compiles against today's library.")


if __name__ == "__main__":
    main()
