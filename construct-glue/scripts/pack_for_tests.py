"""Packs the construct around the debug binary, in build/test/. The result is marked private."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from pack import CONSTRUCT, ELF_MACHINES, pack


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        binary, file = Path(scratch, "bootstrap"), Path(scratch, "handler.zip")
        subprocess.run(["strip", "-o", binary, sys.argv[1]], check=True)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(binary, binary.name)
        # Both zips hold this machine's binary. Their comments let a test tell them apart.
        zips = {}
        for architecture in ELF_MACHINES:
            zips[architecture] = Path(scratch, f"{architecture}.zip")
            zips[architecture].write_bytes(file.read_bytes())
            with zipfile.ZipFile(zips[architecture], "a") as archive:
                archive.comment = architecture.encode()
        pack(CONSTRUCT / "build/test", zips, publishable=False)


if __name__ == "__main__":
    main()
