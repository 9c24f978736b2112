"""The systems that a release is built for, under the name that each tool gives them."""

from dataclasses import dataclass

# The oldest that Rust supports. Lambda's provided.al2023 has 2.34.
GLIBC = (2, 17)


@dataclass(frozen=True)
class Platform:
    npm_os: str
    npm_cpu: str
    rust_target: str
    wheel_tag: str
    # Lambda's word for the processor.
    architecture: str

    @property
    def name(self) -> str:
        return f"{self.npm_os}-{self.npm_cpu}"

    @property
    def is_linux(self) -> bool:
        return self.npm_os == "linux"


_MANYLINUX = f"manylinux_{GLIBC[0]}_{GLIBC[1]}"
PLATFORMS = {
    platform.name: platform
    for platform in [
        Platform("linux", "x64", "x86_64-unknown-linux-gnu", f"{_MANYLINUX}_x86_64", "x86_64"),
        Platform("linux", "arm64", "aarch64-unknown-linux-gnu", f"{_MANYLINUX}_aarch64", "arm64"),
        Platform("darwin", "x64", "x86_64-apple-darwin", "macosx_11_0_x86_64", "x86_64"),
        Platform("darwin", "arm64", "aarch64-apple-darwin", "macosx_11_0_arm64", "arm64"),
    ]
}
LAMBDA_PLATFORMS = {each.architecture: each for each in PLATFORMS.values() if each.is_linux}
