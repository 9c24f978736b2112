"""Which files of dist/ are the release's, and their SHA-256 in the form that `sha256sum` reads."""

import hashlib
from pathlib import Path

from . import notices, serverless_repo
from .project import ReleaseError

FILE = "SHA256SUMS"
# People also build their sites into a folder called dist, so nothing else there is touched.
PATTERNS = ["bucket[-_]deployer-*", "bucket_deployer_*", "LICENSE", notices.FILE]


def release_files(dist: Path) -> list[Path]:
    patterns = [*PATTERNS, serverless_repo.README]
    return sorted(file for pattern in patterns for file in dist.glob(pattern))


def text(dist: Path) -> str:
    digests = {file.name: hashlib.sha256(file.read_bytes()) for file in release_files(dist)}
    return "".join(f"{digest.hexdigest()}  {name}\n" for name, digest in digests.items())


def verify(dist: Path) -> None:
    if not (dist / FILE).is_file():
        raise ReleaseError(f"{dist} has no {FILE}. Run `make release`")
    lines = set(text(dist).splitlines()) ^ set((dist / FILE).read_text().splitlines())
    if names := sorted({line.split()[-1] for line in lines}):
        raise ReleaseError(f"{FILE} does not match {', '.join(names)}")
