"""Builds the Lambda zips, each with a copy of the provider template that points at it."""

import argparse
import re
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from release import notices
from release.build import build
from release.platforms import GLIBC, LAMBDA_PLATFORMS
from release.project import DIST, FUNCTION, NAME, ROOT, ReleaseError

BINARY = FUNCTION
MACHINES = {"x86_64": "EM_X86_64", "arm64": "EM_AARCH64"}
# What provided.al2023 has.
LAMBDA_GLIBC = (2, 34)

Version = tuple[int, ...]


class PackageError(ReleaseError):
    pass


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def check(binary: Path, architecture: str, available: Version = LAMBDA_GLIBC) -> Version:
    """Returns the glibc version that the binary needs, or refuses one that Lambda cannot run."""
    with binary.open("rb") as file:
        elf = ELFFile(file)
        if elf["e_machine"] != MACHINES[architecture]:
            raise PackageError(f"{binary} is built for {elf['e_machine']}, not {architecture}")
        names = [
            entry.name
            for section in elf.iter_sections()
            if isinstance(section, GNUVerNeedSection)
            for _, entries in section.iter_versions()
            for entry in entries
        ]
    found = [match[1] for name in names if (match := re.fullmatch(r"GLIBC_([\d.]+)", name))]
    if not found:
        raise PackageError(f"{binary} names no glibc version, so it cannot be checked")
    needed = max(tuple(map(int, version.split("."))) for version in found)
    if needed > available:
        raise PackageError(
            f"{binary} needs glibc {dotted(needed)}, and Lambda has {dotted(available)}"
        )
    return needed


def write_zip(
    binary: Path, archive: Path, level: int = 9, legal: Mapping[str, bytes] | None = None
) -> None:
    with zipfile.ZipFile(archive, "w") as out:
        for name, content in {"bootstrap": binary.read_bytes(), **(legal or {})}.items():
            # A fixed date, so that the same binary gives the same zip and no function update.
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            entry.create_system = 3
            entry.external_attr = (0o100755 if name == "bootstrap" else 0o100644) << 16
            out.writestr(entry, content, zipfile.ZIP_DEFLATED, level)


def prebuilt_template(archive_name: str, architecture: str) -> str:
    """The provider template, taking its code from a zip beside it instead of building it."""
    text = (ROOT / "template/provider.yaml").read_text()
    for pattern, replacement, expected in [
        (r" +BuildMethod: .*\n +BuildProperties: .*\n", "", 3),
        (r"Code: \.\./handler", f"Code: {archive_name}", 3),
        # Code for another architecture would fail before it could answer CloudFormation.
        (
            r"Default: x86_64(\n +AllowedValues: ).*",
            rf"Default: {architecture}\1[{architecture}]",
            1,
        ),
    ]:
        text, count = re.subn(pattern, replacement, text)
        if count != expected:
            raise PackageError(f"provider.yaml has {count} matches of {pattern!r}, not {expected}")
    return text


def package(architecture: str, folder: Path) -> str:
    binaries = build(LAMBDA_PLATFORMS[architecture])
    binary = binaries / FUNCTION
    glibc = check(binary, architecture)
    # The command line comes from the same build, and its wheel's tag promises an older glibc.
    if (needed := check(binaries / NAME, architecture)) > GLIBC:
        raise PackageError(f"the command line needs glibc {dotted(needed)}, not {dotted(GLIBC)}")
    archive = folder / f"bucket-deployer-{architecture}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    write_zip(binary, archive, legal=notices.legal_files())
    archive.with_suffix(".yaml").write_text(prebuilt_template(archive.name, architecture))
    return (
        f"{archive.relative_to(ROOT)}: {archive.stat().st_size / 1e6:.1f} MB, "
        f"{binary.stat().st_size / 1e6:.1f} MB unzipped, needs glibc {dotted(glibc)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="+", choices=MACHINES)
    try:
        lines = [package(name, DIST) for name in parser.parse_args().architectures]
    except ReleaseError as error:
        sys.exit(f"error: {error}")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
