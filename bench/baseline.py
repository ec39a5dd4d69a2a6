"""This tree beside an earlier release."""

import os
import subprocess
import tempfile
from functools import cache
from math import sqrt
from pathlib import Path
from statistics import mean, stdev

from table import header, row
from timing import PROGRAM, ROOT, Cost, column, measure, once, ours

EARLIER = "044fd94"


def check_out(commit: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)


@cache
def earlier() -> Path:
    folder = ROOT / "target" / EARLIER
    program = folder / "target/release/moonbayes"
    if not program.exists():
        check_out(EARLIER, folder)
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=folder, check=True)
    return program


def both(command: str, name: str, flags: str = "", cores: int = 1, repeats: int = 1) -> tuple[Cost, Cost]:
    """The two take turns, since the machine's speed drifts, and the pair with the median ratio is kept."""
    pairs, sides = [], list(enumerate((earlier(), PROGRAM)))
    for repeat in range(repeats):
        keep = repeat == repeats - 1
        old, new = (once(command, Path(f"{name}-{side}"), flags, cores, program, keep) for side, program in sides)
        pairs.append((old, new))
    return sorted(pairs, key=lambda pair: pair[1].cpu / pair[0].cpu)[repeats // 2]


def beside(what: str, old: float, new: float, unit: str = "") -> None:
    row(what, f"{old:.3g}{unit}", f"{new:.3g}{unit}", f"{new / old:.2f}")


def study() -> None:
    header("the default study", EARLIER, "now", "ratio")
    old, new = both("study", "default", cores=2, repeats=3)
    beside("CPU time", old.cpu, new.cpu, " s")
    beside("wall time on two cores", old.wall, new.wall, " s")
    beside("peak memory", old.megabytes, new.megabytes, " MB")
    for command, flags in [("compare", "--xi 0.5"), ("report", "--set tempering.rule=mass")]:
        old, new = both(command, "default", flags, repeats=3)
        beside(f"then `{command} {flags}`", old.cpu, new.cpu, " s")
    old, new = both("train", "train", "--seeds 2000", repeats=5)
    beside("`train --seeds 2000`", old.cpu, new.cpu, " s")


def llc() -> None:
    """Time × variance is the cost of a given error. On one core the time that a stage prints is its CPU time."""
    header("the LLC of 500 solutions", EARLIER, "now", "ratio")
    both("train", "llc", cores=2)
    times = [cost.stage("llc") for cost in both("llc", "llc", repeats=3)]
    runs = [Path(f"llc-{side}") for side in (0, 1)]
    variances = [mean(error**2 for error in column(run, "llc_se")) for run in runs]
    beside("CPU time", times[0], times[1], " s")
    beside("variance", variances[0], variances[1])
    beside("time × variance", times[0] * variances[0], times[1] * variances[1])
    ours("train", Path("exact"), cores=2)
    ours("llc", Path("exact"), "--set llc.sampler=hmc", cores=2)
    exact = column(Path("exact"), "llc")
    gaps = [[(own - true) / mean(exact) for own, true in zip(column(run, "llc"), exact, strict=True)] for run in runs]
    row("bias against HMC", *(f"{mean(gap):.1%} ± {stdev(gap) / sqrt(len(gap)):.1%}" for gap in gaps), "")


def build() -> None:
    header("from nothing, CPU time", EARLIER, "now", "ratio")
    for command in ("build --release", "test"):
        times = []
        for commit in (EARLIER, "HEAD"):
            with tempfile.TemporaryDirectory() as folder:
                check_out(commit, Path(folder))
                cargo = ["cargo", *command.split(), "--locked", "--manifest-path", f"{folder}/Cargo.toml"]
                times.append(measure(cargo, len(os.sched_getaffinity(0))).cpu)
        beside(f"`cargo {command}`", times[0], times[1], " s")
