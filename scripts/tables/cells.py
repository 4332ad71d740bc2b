"""The attacks that grid.py makes. A cell is one attack at one budget."""

from typing import NamedTuple


class Cell(NamedTuple):
    name: str
    family: str  # one that the fit learns from, or UNSEEN
    flags: str
    photographs: int  # how many are tried


UNSEEN = "unseen"

# These attacks stop once the true label trails by three logits, which leaves less to detect than going on would.
BARELY = "--stop-early --confidence 3"


def budgets(method: str, family: str, tries: dict[int, int], flags: str = "", prefix: str = "") -> list[Cell]:
    return [Cell(f"{prefix}{method}-{eps}", family, f"--method {method} --eps {eps}/255 {flags}", n) for eps, n in tries.items()]


KNOWN = [
    *budgets("fgsm", "gradient", {4: 60, 8: 60}),
    *budgets("pgd", "gradient", {1: 42, 2: 32, 8: 32, 16: 32}),
    *budgets("mifgsm", "gradient", {4: 32, 8: 32}),
    *budgets("difgsm", "sturdy", {4: 32, 8: 32}),
    *budgets("tifgsm", "sturdy", {4: 44, 8: 36}),
    *budgets("apgd", "gradient", {4: 31, 8: 31}, "--steps 10"),
    Cell("cw", "minimal", "--method cw", 32),
    Cell("deepfool", "minimal", "--method deepfool", 31),
    *budgets("pgd", "gradient", {1: 34, 2: 31, 8: 31, 16: 31}, "--at input", "input-"),
    Cell("patch-fool-first", "patch", "--method patch-fool --stop-early", 31),
    Cell("attention-fool-first", "patch", "--method attention-fool --stop-early", 31),
]

COSTLY = [
    Cell("patch-fool", "patch", "--method patch-fool", 4),
    Cell("attention-fool", "patch", "--method attention-fool", 4),
    Cell("igo", "minimal", "--method igo --steps 200", 4),
    *budgets("square", "square", {4: 12, 8: 12}, "--steps 1000"),
]

TRANSFER = [*budgets("se", "transfer", {16: 50}), *budgets("sgm", "transfer", {16: 100})]

NEVER_MET = [
    Cell("jpeg-pgd", UNSEEN, f"--method jpeg-pgd --eps 4/255 {BARELY}", 32),
    Cell("low-frequency", UNSEEN, f"--method low-frequency {BARELY}", 34),
    Cell("flow", UNSEEN, f"--method flow {BARELY}", 34),
    Cell("colour", UNSEEN, f"--method colour {BARELY}", 40),
    Cell("sparse", UNSEEN, f"--method sparse {BARELY}", 34),
    Cell("frame", UNSEEN, f"--method frame {BARELY}", 36),
    Cell("warped", UNSEEN, "--method warped --eps 4/255", 32),
    Cell("ensemble", UNSEEN, "--method ensemble", 40),
    Cell("sticker", UNSEEN, "--method sticker", 60),
    Cell("rays", UNSEEN, "--method rays --eps 16/255 --steps 500", 20),
]

CELLS = [*KNOWN, *COSTLY, *TRANSFER, *NEVER_MET]

# The cells of a small model with classes of its own.
SMALL = [c.name for c in KNOWN if not c.name.startswith("input-")] + [c.name for c in NEVER_MET if c.name not in ("ensemble", "rays")]
