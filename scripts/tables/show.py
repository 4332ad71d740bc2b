"""Print a run of scripts/tables as Markdown, with the ViTGuard paper's figures in brackets.

Usage: show.py OUT/RUN [OUT/RUN ...]
paper.csv holds those figures, from the paper's Tables 1 to 6, 9 and 10 (Sun et al., ACSAC 2024).
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Runs that fill other cells of one of the paper's tables.
PAPER_TABLE = {
    "cifar10-rivals": "cifar10",
    "cifar10-patches": "cifar10",
}


def paper_figures(run: str) -> dict[str, dict[str, str]]:
    with (Path(__file__).parent / "paper.csv").open() as file:
        return {row["column"]: row for row in csv.DictReader(file) if row["table"] == PAPER_TABLE.get(run, run)}


def area(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def counted(share: Json) -> str:
    return f"{share['count']}/{share['of']}"


def table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")


def show(folder: Path) -> None:
    results: Json = json.loads((folder / "results.json").read_text())
    paper, attacks, detectors = paper_figures(folder.name), results["attacks"], results["detectors"]
    names = [a["name"] for a in attacks]

    def theirs(column: str, attack: str, as_area: bool = False) -> str:
        figure = paper.get(column, {}).get(attack)
        if not figure:
            return ""
        return f" ({area(float(figure))})" if as_area else f" ({float(figure):.0f}%)"

    def accuracy(share: Json, attack: str) -> str:
        return f"{100 * share['count'] / share['of']:.0f}%{theirs('accuracy', attack)}"

    sizes = ", ".join(f"{len(results['images'][part])} {part}" for part in ("fit", "calibration", "test"))
    print(f"\n## {folder.name}: {sizes}")
    clean = results["accuracy"]
    table(
        "Accuracy",
        ["", "clean", *names],
        [
            ["accuracy", accuracy(clean, "clean"), *(accuracy(a["accuracy"], a["name"]) for a in attacks)],
            ["images", str(clean["of"]), *(str(a["accuracy"]["of"]) for a in attacks)],
            ["successes", "", *(str(a["fooled"]["count"]) for a in attacks)],
            ["mean L2", "", *(f"{a['mean_l2']:.1f}" for a in attacks)],
            ["mean steps", "", *(f"{a['mean_steps']:.0f}" for a in attacks)],
        ],
    )

    def auc(attack: Json, i: int) -> str:
        curve = attack["detection"][i]["curve"]
        return (area(curve["paired_auc"]) if curve else "n/a") + theirs(detectors[i]["name"], attack["name"], True)

    joint = [i for i, d in enumerate(detectors) if d["name"].startswith(("joint", "regrid", "default"))]
    table("Paired AUC", ["", *names], [[d["name"], *(auc(a, i) for a in attacks)] for i, d in enumerate(detectors)])
    rows = []
    for i in joint:
        for r, rate in enumerate(results["rates"]):
            column = str(rate) if detectors[i]["name"] == "joint" else ""
            caught = [counted(a["detection"][i]["caught"][r]) + theirs(column, a["name"]) for a in attacks]
            rows.append([f"{detectors[i]['name']}, {rate:.0%}", counted(detectors[i]["false_alarms"][r]), *caught])
    table("Flagged", ["", "clean", *names], rows)
    for defence in results["defences"] or []:
        print(f"\n{defence['name']} gives the right label to {counted(defence['clean'])} clean images, and to:")
        for name, attacked in zip(names, defence["attacked"], strict=True):
            print(f"- {counted(attacked)} under {name}")
    for attack in attacks:
        if "retries" in attack:
            tries = ", ".join(f"{counted(r['through'])} in {r['tries']}" for r in attack["retries"])
            print(f"- {attack['name']} fooled {counted(attack['fooled'])}, and got through {tries}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        show(Path(argument))
