"""Checks that every file names the version in Cargo.toml, and no other repeats its address."""

import json
import re
import tomllib
from pathlib import Path

from .project import REPOSITORY, VERSION

# A package's file name, as the manual gives it.
PACKAGE_FILE = re.compile(r"bucket[-_]deployer[\w-]*-(\d+\.\d+\.\d+)")


def stated_versions(root: Path, pages: list[Path]) -> list[tuple[str, str]]:
    lock = json.loads((root / "construct-glue/package-lock.json").read_text())
    construct = json.loads((root / "construct-glue/package.json").read_text())
    cli = tomllib.loads((root / "cli/Cargo.toml").read_text())
    newest = re.search(r"^## (\S+)", (root / "CHANGELOG.md").read_text(), re.MULTILINE)
    return [
        ("construct-glue/package.json", construct["version"]),
        ("construct-glue/package-lock.json", lock["version"]),
        ("cli/Cargo.toml", cli["dependencies"]["bucket-deployer-handler"]["version"]),
        ("CHANGELOG.md", newest[1] if newest else "no version"),
        *(
            (str(page), v)
            for page in pages
            for v in PACKAGE_FILE.findall((root / page).read_text())
        ),
    ]


def problems(root: Path, files: list[Path], tag: str | None = None) -> list[str]:
    """`files` are the project's, relative to `root`."""
    stated = stated_versions(root, [file for file in files if file.suffix == ".md"])
    found = [f"{where} has {it}, not {VERSION}" for where, it in stated if it != VERSION]
    if tag not in (None, f"v{VERSION}"):
        found.append(f"the tag is {tag}, not v{VERSION}")
    for file in files:
        if file != Path("Cargo.toml") and REPOSITORY.encode() in (root / file).read_bytes():
            found.append(f"{file} repeats the repository's address, which belongs in Cargo.toml")
    return found
