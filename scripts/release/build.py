"""Compiles the binaries of one platform, to the same bytes wherever the checkout lies."""

import json
import os
import shlex
import shutil
from pathlib import Path

from .platforms import GLIBC, Platform
from .project import FUNCTION, NAME, ROOT, ReleaseError, run

TARGET = ROOT / "target/shipped"
BINARIES = ROOT / "target/binaries"


def toolchain(platform: Platform) -> list[str]:
    """The words that put the platform's compiler on PATH for the command after them."""
    script = str(ROOT / "scripts/lambda-toolchain.sh")
    return [script, platform.architecture] if platform.is_linux else []


def neutral_paths(platform: Platform, compiler: str) -> dict[str, str]:
    """Each folder of this machine that a panic message could name, and what to call it instead."""
    metadata = run("cargo", "metadata", "--locked", "--format-version=1")
    packages = json.loads(metadata)["packages"]
    downloads = {Path(each["manifest_path"]).parents[1] for each in packages if each["source"]}
    sysroot = run(*toolchain(platform), "rustc", "--print=sysroot").strip()
    commit = dict(line.split(": ") for line in compiler.splitlines()[1:])["commit-hash"]
    # Of two that match, the later one counts.
    return {
        str(ROOT): "/build",
        **{str(folder): "/crates" for folder in sorted(downloads)},
        f"{sysroot}/lib/rustlib/src/rust": f"/rustc/{commit}",
    }


def environment(paths: dict[str, str]) -> dict[str, str]:
    """The caller's own flags are left out, because they would change the bytes."""
    unwanted = ("RUSTFLAGS", "CFLAGS", "CARGO_PROFILE_", "CARGO_INCREMENTAL")
    kept = {name: os.environ[name] for name in os.environ if not any(u in name for u in unwanted)}
    pairs = [f"{old}={new}" for old, new in paths.items()]
    return kept | {
        "CARGO_TARGET_DIR": str(TARGET),
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(f"--remap-path-prefix={pair}" for pair in pairs),
        "CFLAGS": shlex.join(f"-ffile-prefix-map={pair}" for pair in pairs),
        "CC_SHELL_ESCAPED_FLAGS": "1",
        "MACOSX_DEPLOYMENT_TARGET": "11.0",
    }


def compile_for(platform: Platform, env: dict[str, str]) -> dict[str, Path]:
    flags = ["--profile=dist", "--locked", "--bin", NAME]
    if not platform.is_linux:
        run("cargo", "build", *flags, "--target", platform.rust_target, env=env)
        return {NAME: TARGET / platform.rust_target / "dist" / NAME}
    # cargo-lambda links with Zig, which can do so for any processor and any glibc.
    folder = TARGET / "lambda" / platform.name
    flags += ["--bin", FUNCTION, "--disable-optimizations", "--lambda-dir", str(folder)]
    flags += ["--target", f"{platform.rust_target}.{GLIBC[0]}.{GLIBC[1]}"]
    run(*toolchain(platform), "cargo", "lambda", "build", *flags, env=env)
    return {name: folder / name / "bootstrap" for name in (NAME, FUNCTION)}


def refuse_build_paths(binary: Path, folders: list[str]) -> None:
    content = binary.read_bytes()
    for folder in folders:
        if count := content.count(f"{folder}/".encode()):
            raise ReleaseError(
                f"{binary} names {folder} {count} times, so no other folder gives it"
            )


def build(platform: Platform) -> Path:
    """Returns a folder with the binaries, and with the compiler's version for the SBOM."""
    compiler = run(*toolchain(platform), "rustc", "--version", "--verbose")
    paths = neutral_paths(platform, compiler)
    binaries = compile_for(platform, environment(paths))
    # The checkout's path alone could be as short as /src, which any binary holds by chance.
    own_folders = [str(ROOT / name) for name in ("target", "handler", "cli")]
    folder = BINARIES / platform.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, binary in binaries.items():
        refuse_build_paths(binary, [*own_folders, *(paths.keys() - {str(ROOT)})])
        shutil.copy(binary, folder / name)
    (folder / "rustc-version").write_text(compiler.split()[1])
    return folder
