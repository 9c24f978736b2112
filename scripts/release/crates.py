"""The crates that are linked into the binaries, on any platform of a release."""

import functools
import json
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from .platforms import PLATFORMS
from .project import NAME, ROOT, run


@dataclass
class Crate:
    name: str
    version: str
    license: str
    repository: str | None
    folder: Path
    # Our own crates have none.
    sha256: str | None
    dependencies: set[str] = field(default_factory=set)

    @property
    def purl(self) -> str:
        return f"pkg:cargo/{self.name}@{self.version.replace('+', '%2B')}"


def _locked() -> dict[tuple[str, str], Crate]:
    lock = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    checksums = {(entry["name"], entry["version"]): entry.get("checksum") for entry in lock}
    crates = {}
    for each in json.loads(run("cargo", "metadata", "--locked", "--format-version=1"))["packages"]:
        key = (each["name"], each["version"])
        # Older crates write a slash where SPDX has OR.
        expression = re.sub(r" ?/ ?", " OR ", each["license"] or "")
        folder = Path(each["manifest_path"]).parent
        crates[key] = Crate(*key, expression, each["repository"], folder, checksums[key])
    return crates


@functools.cache
def shipped() -> list[Crate]:
    """Asks `cargo tree`, because `cargo metadata` adds what only the tests' features need."""
    locked = _locked()
    flags = ["--locked", f"--package={NAME}", "--edges=normal,no-proc-macro", "--prefix=depth"]
    targets = [f"--target={platform.rust_target}" for platform in PLATFORMS.values()]
    found: dict[str, Crate] = {}
    parents: list[Crate] = []
    tree = run("cargo", "tree", "--color=never", *flags, *targets)
    for depth, name, version in re.findall(r"^(\d+)(\S+) v(\S+)", tree, re.MULTILINE):
        crate = found[locked[name, version].purl] = locked[name, version]
        del parents[int(depth) :]
        if parents:
            parents[-1].dependencies.add(crate.purl)
        parents.append(crate)
    return [found[purl] for purl in sorted(found)]
