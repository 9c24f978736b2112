"""Builds the Lambda zips, each with a copy of the provider template that points at it."""

import argparse
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parent.parent
BINARY = "bucket-deployer-lambda"
MACHINES = {"x86_64": "EM_X86_64", "arm64": "EM_AARCH64"}
# What provided.al2023 has.
LAMBDA_GLIBC = (2, 34)

Version = tuple[int, ...]


class PackageError(Exception):
    pass


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def build(architecture: str) -> Path:
    """Runs what `sam build` runs, in the same folder, so that the two share one build."""
    command = [str(ROOT / "scripts/lambda-toolchain.sh"), architecture, "cargo", "lambda", "build"]
    command += ["--release", "--locked", "--bin", BINARY, f"--{architecture.replace('_', '-')}"]
    folder = ROOT / "target/lambda" / architecture
    if subprocess.run([*command, "--lambda-dir", str(folder)], cwd=ROOT / "handler").returncode:
        raise PackageError(f"the {architecture} build failed")
    return folder / BINARY / "bootstrap"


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


def write_zip(binary: Path, archive: Path, level: int = 9) -> None:
    # A fixed date, so that the same binary gives the same zip and no function update.
    entry = zipfile.ZipInfo("bootstrap", date_time=(1980, 1, 1, 0, 0, 0))
    entry.create_system = 3
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(archive, "w") as out:
        out.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED, level)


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
    binary = build(architecture)
    glibc = check(binary, architecture)
    archive = folder / f"bucket-deployer-{architecture}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    write_zip(binary, archive)
    archive.with_suffix(".yaml").write_text(prebuilt_template(archive.name, architecture))
    return (
        f"{archive.relative_to(ROOT)}: {archive.stat().st_size / 1e6:.1f} MB, "
        f"{binary.stat().st_size / 1e6:.1f} MB unzipped, needs glibc {dotted(glibc)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="+", choices=MACHINES)
    try:
        lines = [package(name, ROOT / "dist") for name in parser.parse_args().architectures]
    except PackageError as error:
        sys.exit(f"error: {error}")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
