"""Packs the command line as a wheel. It holds no Python: pip puts the binary itself on PATH."""

import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .layout import DESCRIPTION, README, provider_files, write_tree
from .platforms import Platform
from .project import LICENSE, NAME, REPOSITORY, VERSION, run

STEM = f"{NAME.replace('-', '_')}-{VERSION}"
# 1980 is the earliest date that a zip can hold.
EPOCH = "315532800"


def metadata(license_files: list[str]) -> str:
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {VERSION}",
        f"Summary: {DESCRIPTION}",
        f"Project-URL: Repository, {REPOSITORY}",
        f"License-Expression: {LICENSE}",
        *(f"License-File: {name}" for name in license_files),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", README])


def pack(platform: Platform, binary: Path, legal: Mapping[str, bytes], dist: Path) -> Path:
    tag = f"py3-none-{platform.wheel_tag}"
    about = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        f"{STEM}.data/scripts/{NAME}": binary.read_bytes(),
        **{f"{STEM}.data/data/{name}": data for name, data in provider_files(dist).items()},
        **{f"{STEM}.dist-info/licenses/{name}": data for name, data in legal.items()},
        f"{STEM}.dist-info/METADATA": metadata(list(legal)).encode(),
        f"{STEM}.dist-info/WHEEL": about.encode(),
    }
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        env = os.environ | {"SOURCE_DATE_EPOCH": EPOCH}
        run(sys.executable, "-m", "wheel", "pack", folder, "--dest-dir", dist, env=env)
    return dist / f"{STEM}-{tag}.whl"
