"""The files that the wheel and the npm packages of the command line have in common."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

from .platforms import LAMBDA_PLATFORMS
from .project import NAME, ROOT, ReleaseError

DESCRIPTION: str = tomllib.loads((ROOT / "cli/Cargo.toml").read_text())["package"]["description"]
README = (ROOT / "cli/README.md").read_text()


def provider_files(dist: Path) -> dict[str, bytes]:
    """What `init` reads, by its path from the folder above the binary's.

    Each package has both functions, because Lambda's processor need not be the laptop's.
    """
    names = [f"{NAME}-{each}.{kind}" for each in LAMBDA_PLATFORMS for kind in ("zip", "yaml")]
    if missing := [name for name in names if not (dist / name).is_file()]:
        raise ReleaseError(f"{dist} lacks {', '.join(missing)}. Run `make package-lambda`")
    return {f"share/{NAME}/{name}": (dist / name).read_bytes() for name in names}


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    """The modes are fixed, so that the builder's umask does not reach the package."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if path.name == NAME else 0o644)
