"""The licences of the third-party code in the binaries, as one text."""

import re
from pathlib import Path

from .crates import Crate, shipped
from .project import NAME, ROOT, ReleaseError

FILE = "THIRD-PARTY-NOTICES.txt"
LICENSE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)", re.IGNORECASE)
# Their code is not compiled into a dependent.
UNUSED_FOLDERS = {"tests", "benches", "examples"}
RULE = "=" * 80

PREAMBLE = f"""\
The binaries of {NAME} contain the following third-party software.

They also contain the Rust standard library, used under the Apache License 2.0, with data under
the Unicode License 3.0. On Linux they contain LLVM's libunwind, under the Apache License 2.0 with
LLVM Exceptions, and Zig's compiler runtime, under the MIT License (Copyright (c) Zig contributors).
The texts of these licences are among those below.

Where a library offers a choice of licences, all of its texts are given. Zstandard is used under its
BSD licence, and not under the GPL.
"""


def license_texts(crate: Crate) -> list[str]:
    """Every licence file of the crate, with those of the C libraries that it bundles."""
    files = [
        path
        for path in sorted(crate.folder.rglob("*"))
        if LICENSE_FILE.match(path.name)
        and path.is_file()
        and path.suffix != ".rs"
        and UNUSED_FOLDERS.isdisjoint(path.relative_to(crate.folder).parts)
    ]
    return [path.read_text("utf-8", "replace").strip() for path in files] or [standard_text(crate)]


def standard_text(crate: Crate) -> str:
    """The text for a crate that names its licence, and was published without the file."""
    choices = crate.license.split(" OR ")
    if "Apache-2.0" in choices:
        return (ROOT / "LICENSE").read_text().strip()
    if "MIT" in choices:
        terms = Path(__file__).with_name("mit-terms.txt").read_text().strip()
        return f"MIT License\n\nCopyright (c) the authors of {crate.name}\n\n{terms}"
    raise ReleaseError(
        f"{crate.name} has no licence file, and we have no text for {crate.license!r}"
    )


def text() -> str:
    """Crates whose texts differ only in spacing share one copy."""
    sections: dict[str, tuple[str, list[str]]] = {}
    for crate in (crate for crate in shipped() if crate.sha256):
        line = f"{crate.name} {crate.version} ({crate.license}) {crate.repository or ''}".strip()
        for each in license_texts(crate):
            _, users = sections.setdefault(" ".join(each.split()), (each, []))
            if line not in users:
                users.append(line)
    parts = ["\n".join([RULE, *users, RULE, "", each, ""]) for each, users in sections.values()]
    return "\n".join([PREAMBLE, *parts])


def legal_files() -> dict[str, bytes]:
    """What goes into every package that holds a binary."""
    return {"LICENSE": (ROOT / "LICENSE").read_bytes(), FILE: text().encode()}
