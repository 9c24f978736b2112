"""Packs the command line for npm: a package for each platform, and one that starts the right one.

npm installs only the optional dependency that fits the machine, so no install script is needed.
"""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .layout import DESCRIPTION, README, provider_files, write_tree
from .platforms import Platform
from .project import LICENSE, NAME, REPOSITORY, ROOT, VERSION, run


def _pack(name: str, fields: Mapping[str, object], files: Mapping[str, bytes], dist: Path) -> Path:
    manifest = {
        "name": name,
        "version": VERSION,
        "license": LICENSE,
        "repository": {"type": "git", "url": f"git+{REPOSITORY}.git"},
        **fields,
    }
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), {**files, "package.json": json.dumps(manifest, indent=2).encode()})
        run("npm", "pack", "--loglevel=error", "--pack-destination", dist, cwd=Path(folder))
    return dist / f"{name}-{VERSION}.tgz"


def pack_platform(platform: Platform, binary: Path, legal: Mapping[str, bytes], dist: Path) -> Path:
    fields = {
        "description": f"The binary of {NAME} for {platform.name}. Install {NAME} instead",
        "os": [platform.npm_os],
        "cpu": [platform.npm_cpu],
        **({"libc": ["glibc"]} if platform.is_linux else {}),
    }
    files = {f"bin/{NAME}": binary.read_bytes(), **provider_files(dist), **legal}
    return _pack(f"{NAME}-{platform.name}", fields, files, dist)


def pack_launcher(platforms: Sequence[Platform], legal: Mapping[str, bytes], dist: Path) -> Path:
    fields = {
        "description": DESCRIPTION,
        "bin": {NAME: f"bin/{NAME}"},
        "optionalDependencies": {f"{NAME}-{platform.name}": VERSION for platform in platforms},
    }
    launcher = {f"bin/{file.name}": file.read_bytes() for file in (ROOT / "cli/npm").iterdir()}
    return _pack(NAME, fields, {**launcher, **legal, "README.md": README.encode()}, dist)
