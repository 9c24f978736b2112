"""Makes a prebuilt provider template into an application for `sam publish`.

It is a copy, because the transform would ask every stack that nests the provider for another
capability, and the metadata would make `sam deploy` look for a licence and a readme beside it.
"""

import json
from pathlib import Path

from .project import LICENSE, NAME, REPOSITORY, ROOT, VERSION

README = "README-provider.md"


def template_name(architecture: str) -> str:
    return f"{NAME}-{architecture}.publish.yaml"


def application(prebuilt: str, architecture: str) -> str:
    fields = {
        # The repository takes no underscore in a name, and no space or capital in an author.
        "Name": f"{NAME}-{architecture.replace('_', '-')}",
        "Author": NAME,
        "Description": "A custom resource that publishes a zip's files to an S3 bucket",
        "SemanticVersion": VERSION,
        "SpdxLicenseId": LICENSE,
        "LicenseUrl": "LICENSE",
        "ReadmeUrl": README,
        "HomePageUrl": REPOSITORY,
        "SourceCodeUrl": f"{REPOSITORY}/tree/v{VERSION}",
        "Labels": ["s3", "deployment", "custom-resource", "static-site"],
    }
    lines = ["Transform: AWS::Serverless-2016-10-31", "", "Metadata:"]
    lines += ["  AWS::ServerlessRepo::Application:"]
    lines += [f"    {name}: {json.dumps(value)}" for name, value in fields.items()]
    return "\n".join([prebuilt, *lines, ""])


def write(architecture: str, dist: Path) -> Path:
    (dist / "LICENSE").write_bytes((ROOT / "LICENSE").read_bytes())
    (dist / README).write_bytes(Path(__file__).with_name(README).read_bytes())
    prebuilt = (dist / f"{NAME}-{architecture}.yaml").read_text()
    template = dist / template_name(architecture)
    template.write_text(application(prebuilt, architecture))
    return template
