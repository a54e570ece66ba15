"""Writing proofs as a certificate."""

import json
import zipfile
from pathlib import Path

from mirsolve.base.saving import whole_file
from mirsolve.linear.certificates.proof import LINK, Proof

FORMAT_VERSION = 2


def write_certificate(path: str | Path, digest: str, groups: list[Proof]) -> None:
    numbers: dict[Proof, int] = {}

    def number(proof: Proof) -> int:
        """A part comes after those that it rests on."""
        if proof not in numbers:
            for leaf, smaller in proof.rests_on.items():
                proof.nodes[leaf, LINK] = number(smaller)
            numbers[proof] = len(numbers)
        return numbers[proof]

    header = {"format_version": FORMAT_VERSION, "digest": digest, "groups": [number(proof) for proof in groups]}
    header["parts"] = [
        {
            "search": proof.search,
            "bound": proof.bound,
            "unit": proof.coordinates.unit,
            "bounded": proof.coordinates.bounded,
        }
        for proof in numbers
    ]
    with whole_file(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("certificate.json", json.dumps(header))
        for proof, part in numbers.items():
            arrays = {
                "rows": proof.coordinates.chosen.astype("<i4"),
                "columns": proof.coordinates.columns.astype("<i4"),
                "transform": proof.coordinates.transform.astype("<f8"),
                "nodes": proof.nodes.astype("<i4"),
                "hints": proof.hints.astype("<f4"),
                "multipliers": proof.multipliers.astype("<f8"),
            }
            for name, array in arrays.items():
                archive.writestr(f"{part}/{name}", array.tobytes())
