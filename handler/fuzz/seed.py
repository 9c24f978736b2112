"""Writes a starting corpus for each fuzz target."""

import hashlib
import io
import json
import struct
import zipfile
import zlib
from pathlib import Path

TEXT = b"<p>Hello, hello, hello</p>\n" * 3
CRC = struct.pack("<I", zlib.crc32(TEXT))
FIELD = b"BD\x35\x00\x01" + CRC + hashlib.md5(TEXT).digest() + hashlib.sha256(TEXT).digest()
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]

PLACE = {"DestinationBucketName": "site", "DestinationBucketKeyPrefix": "app"}
SOURCE = PLACE | {"SourceBucketNames": ["assets"], "SourceObjectKeys": ["a.zip"]}
RULE = {"Match": "*.js", "Stage": "1", "KeepPrevious": "true", "Tags": {"a": "b"}}
PROPERTIES = [
    SOURCE | {"Prune": "Deployed", "RetainOnDelete": "false", "DeleteScope": "Prefix"},
    SOURCE | {"Exclude": ["*"], "Include": "[a-c]*", "OwnerTag": "cr-owned:app:1a2b3c4d"},
    SOURCE | {"SourceMarkers": [{"<<a>>": '"é"'}], "SourceMarkersConfig": [{"jsonEscape": "true"}]},
    SOURCE | {"SystemMetadata": {"expires": "Thu, 01 Jan 2037 00:00:00 GMT", "sse": "AES256"}},
    SOURCE | {"Extract": "false", "DestinationFileNames": ["b"], "UserMetadata": {"a": "b"}},
    SOURCE | {"Rules": [RULE, {"Match": ["a"], "Substitute": {"a": "b"}, "ContentType": "a/b"}]},
    SOURCE | {"Invalidations": [{"DistributionId": "E1", "Paths": ["/é *"]}]},
    PLACE | {"Files": {"a/b.txt": "text"}, "ServiceTimeout": "60", "OnExisting": "Fail"},
    {"DistributionId": "E1,E2", "InvalidationId": "I1,I2"},
]


def archive(method: int, zip64: bool) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as zipped:
        zipped.writestr("a/", b"")
        zipped.writestr("a\\é.txt", b"")
        entry = zipfile.ZipInfo("./index.html")
        entry.compress_type, entry.extra = method, FIELD
        with zipped.open(entry, "w", force_zip64=zip64) as file:
            file.write(TEXT)
    return b"stub" * zip64 + out.getvalue()


SEEDS = {
    "archive": [archive(method, zip64) for method in METHODS for zip64 in (False, True)],
    "entry": [CRC + FIELD, CRC + b"UT\x01\x00\x00" + FIELD, b"./a\\b//c", b"a/../b/"],
    "markers": [
        b"aws-cdk:cr-owned:a:b/:1a2b3c4d",
        b"cr-owned:sha256=" + b"a" * 32 + b":1a2b3c4d",
        b"v1 delete+es 1a2b3c4d arn:aws:cloudformation:us-east-1:123456789012:stack/web/1",
        b"bucket-deployer:1:" + b"a" * 24 + b":site/app/:ec-",
        b"aws.cdk.s3deployment.1",
    ],
    "patterns": [b"logs/*\n*.html\nlogs/a.txt", b"[!a-c]?*\nd[]x]*\ndd/e", b"/*\n/a\nb"],
    "properties": [json.dumps(properties).encode() for properties in PROPERTIES],
    "substitution": [b"\x02ab\nabc\nabc\n\nb\nab\nc\nx\nababcabbc"],
}

for target, seeds in SEEDS.items():
    folder = Path(__file__).parent / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
