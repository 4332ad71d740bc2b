"""Print a run of grid.sh as Markdown.

Usage: grid.py OUT/NAME
"""

import json
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from show import counted, table

Json = dict[str, Any]

FAMILIES = {
    "gradient": ["pgd", "fgsm", "apgd", "mifgsm"],
    "sturdy": ["difgsm", "tifgsm"],
    "minimal": ["cw", "deepfool", "igo"],
    "square": ["square"],
    "patch": ["patch-fool", "attention-fool"],
    "transfer": ["sgm", "se", "tr"],
}
FAMILY_OF = {kind: family for family, kinds in FAMILIES.items() for kind in kinds}


def rate(share: Json) -> float:
    return float(share["count"] / max(1, share["of"]))


def show(folder: Path) -> None:
    rows: list[list[str]] = []
    scored: list[tuple[str, Json, Json, Json]] = []
    for path in sorted(folder.glob("*/results.json")):
        results: Json = json.loads(path.read_text())
        guard = results["detectors"][0]
        if guard["harmless"]:
            changes = [[h["change"], counted(h["false_alarms"])] for h in guard["harmless"]]
            table("False alarms", ["", "flagged"], [["clean", counted(guard["false_alarms"][0])], *changes])
        for attack in results["attacks"]:
            family = FAMILY_OF[attack["name"].split(":")[0]]
            by_fit = {d["detector"]: d for d in attack["detection"]}
            caught, unseen = by_fit["all"]["caught"][0], by_fit[f"without-{family}"]["caught"][0]
            auc = f"{by_fit['all']['curve']['auc']:.3f}" if caught["of"] else ""
            shares = (attack["fooled"], caught, unseen, attack["recovered"])
            rows.append([f"{attack['name']} at {results['settings']['at']}", *map(counted, shares), auc])
            # An attack that fools the model on under a tenth of its tries is reported, and not scored.
            if rate(attack["fooled"]) >= 0.1:
                scored.append((family, caught, unseen, attack["recovered"]))
    table("Attacks", ["", "fooled", "flagged", "flagged, family left out", "recovered", "AUC"], rows)
    means = [
        [family or "all", str(len(cells)), *(f"{100 * mean(rate(c[i]) for c in cells):.1f}%" for i in range(3))]
        for family in ["", *FAMILIES]
        if (cells := [s[1:] for s in scored if family in ("", s[0])])
    ]
    table("Means over cells", ["", "cells", "flagged", "family left out", "recovered"], means)


if __name__ == "__main__":
    show(Path(sys.argv[1]))
