"""What every step of a release shares: the project's facts, and the way to fail."""

import subprocess
import tomllib
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"
NAME = "bucket-deployer"
FUNCTION = "bucket-deployer-lambda"

_PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
VERSION: str = _PACKAGE["version"]
LICENSE: str = _PACKAGE["license"]
REPOSITORY: str = _PACKAGE["repository"]


class ReleaseError(Exception):
    pass


def run(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    """Returns what the command printed. Its errors go to the terminal as they come."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True)
    except FileNotFoundError as error:
        raise ReleaseError(f"{words[0]} is not installed") from error
    if result.returncode != 0:
        raise ReleaseError(f"`{' '.join(words)}` failed\n{result.stdout}".rstrip())
    return result.stdout
