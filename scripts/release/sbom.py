"""The CycloneDX bill of materials of the binaries."""

import json
import uuid
from collections.abc import Mapping

from .crates import Crate, shipped
from .project import NAME, VERSION

FILE = f"{NAME}-{VERSION}.cdx.json"
OURS = f"pkg:cargo/{NAME}@{VERSION}"


def crate_component(crate: Crate) -> dict[str, object]:
    component: dict[str, object] = {
        "type": "library" if crate.sha256 else "application",
        "bom-ref": crate.purl,
        "name": crate.name,
        "version": crate.version,
        "purl": crate.purl,
        "licenses": [{"expression": crate.license}],
    }
    if crate.sha256:
        component["hashes"] = [{"alg": "SHA-256", "content": crate.sha256}]
    if crate.repository:
        component["externalReferences"] = [{"type": "vcs", "url": crate.repository}]
    return component


def standard_library(platform: str, version: str) -> dict[str, object]:
    return {
        "type": "library",
        "bom-ref": f"rust-std-{platform}",
        "name": "rust-std",
        "version": version,
        "description": f"The Rust standard library in the binaries for {platform}",
        "licenses": [{"expression": "(MIT OR Apache-2.0) AND Unicode-3.0"}],
    }


def text(compilers: Mapping[str, str]) -> str:
    """`compilers` gives each platform's Rust version. There is no date, so that builds agree."""
    components = {crate.purl: crate_component(crate) for crate in shipped()}
    graph = {crate.purl: sorted(crate.dependencies) for crate in shipped()}
    for platform, version in compilers.items():
        component = standard_library(platform, version)
        reference = str(component["bom-ref"])
        components[reference], graph[reference] = component, []
        graph[OURS].append(reference)
    content = {
        "metadata": {"component": components.pop(OURS)},
        "components": list(components.values()),
        "dependencies": [{"ref": ref, "dependsOn": needs} for ref, needs in graph.items()],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content))
    head = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": serial.urn,
        "version": 1,
    }
    return json.dumps(head | content, indent=2) + "\n"
