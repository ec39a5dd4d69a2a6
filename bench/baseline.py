"""Benchmarks this tree against an earlier release."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from math import sqrt
from pathlib import Path
from statistics import mean, stdev

from datasets import ANY_EVIDENCE, CANCER, uci, write_cancer
from table import header, row
from timing import PROGRAM, ROOT, Cost, column, measure, once, time_moonbayes

EARLIER = "12f36e5"
# The build benchmark edits this message, which occurs in exactly one file of each version.
MESSAGE = "longer ones, and thin them"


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


def time_both_versions(command: str, name: str, flags: str = "", cores: int = 1, repeats: int = 1) -> tuple[Cost, Cost]:
    """Alternates the two versions, since the machine's speed drifts, and returns the pair with the median ratio."""
    pairs = []
    sides = list(enumerate((earlier(), PROGRAM)))
    for repeat in range(repeats):
        keep = repeat == repeats - 1
        old, new = (once(command, Path(f"{name}-{side}"), flags, cores, program, keep) for side, program in sides)
        pairs.append((old, new))
    return sorted(pairs, key=lambda pair: pair[1].cpu / pair[0].cpu)[repeats // 2]


def ratio_row(what: str, old: float, new: float, unit: str = "") -> None:
    row(what, f"{old:.3g}{unit}", f"{new:.3g}{unit}", f"{new / old:.2f}")


def study() -> None:
    header("the default study", EARLIER, "now", "ratio")
    old, new = time_both_versions("study", "default", cores=2, repeats=3)
    ratio_row("CPU time", old.cpu, new.cpu, " s")
    ratio_row("wall time on two cores", old.wall, new.wall, " s")
    ratio_row("peak memory", old.megabytes, new.megabytes, " MB")
    for command, flags in [("compare", "--xi 0.5"), ("report", "--set tempering.rule=mass")]:
        old, new = time_both_versions(command, "default", flags, repeats=3)
        ratio_row(f"then `{command} {flags}`", old.cpu, new.cpu, " s")
    old, new = time_both_versions("train", "train", "--seeds 2000", repeats=5)
    ratio_row("`train --seeds 2000`", old.cpu, new.cpu, " s")


def posterior(name: str, flags: Callable[[], str]) -> Callable[[], None]:
    def run() -> None:
        write_cancer()
        header("data", "release", "CPU time", "ratio", "effective draws", "log evidence")
        costs = time_both_versions("sample", name, f"--sampler smc {flags()}")
        for release, cost in zip((EARLIER, "now"), costs, strict=True):
            summary = json.loads(cost.output)
            if not summary["reference"]["sound"]:
                sys.exit(f"the reference on {name} is not sound")
            smc = summary["smc"]
            interval = "[{:.2f}, {:.2f}]".format(*smc["log_evidence_interval"])
            row(name, release, f"{cost.cpu:.1f} s", f"{cost.cpu / costs[0].cpu:.2f}", smc["effective_draws"], interval)

    run.__name__ = name
    return run


POSTERIORS = [
    posterior("yacht", lambda: f"{uci('yacht')} --hidden 8 --set smc.tolerance=1"),
    posterior("wine", lambda: f"--data wine {ANY_EVIDENCE}"),
    posterior("cancer", lambda: f"{CANCER} {ANY_EVIDENCE}"),
    posterior("red", lambda: f"{uci('wine-quality-red')} --hidden 50 {ANY_EVIDENCE}"),
]


def llc_rows() -> None:
    header("the default LLC at 2,048 rows", EARLIER, "now", "ratio")
    time_both_versions("train", "rows", "--set data.n=2048")
    old, new = time_both_versions("llc", "rows")
    ratio_row("CPU time", old.cpu, new.cpu, " s")
    old_variance, new_variance = (mean(se**2 for se in column(Path(f"rows-{side}"), "llc_se")) for side in (0, 1))
    ratio_row("variance of an estimate", old_variance, new_variance)


def llc() -> None:
    """Time × variance is the cost of a given error. On one core the time that a stage prints is its CPU time."""
    header("the LLC of 500 solutions", "CPU time", "variance of an estimate", "bias against `hmc`")
    llcs = {}
    for sampler in ("hmc", "sgld", "corrected"):
        run = Path(f"llc-{sampler}")
        time_moonbayes("train", run, cores=2)
        time = time_moonbayes("llc", run, f"--set llc.sampler={sampler}").stage("llc")
        llcs[sampler] = column(run, "llc")
        gaps = [(own - exact) / mean(llcs["hmc"]) for own, exact in zip(llcs[sampler], llcs["hmc"], strict=True)]
        variance = mean(error**2 for error in column(run, "llc_se"))
        row(
            f"`{sampler}`",
            f"{time:.2f} s",
            f"{variance:.3f}",
            f"{mean(gaps):.1%} ± {stdev(gaps) / sqrt(len(gaps)):.1%}",
        )


def build_times(commit: str) -> dict[str, float]:
    """CPU times in a fresh checkout."""
    with tempfile.TemporaryDirectory() as folder:
        check_out(commit, Path(folder))

        def cargo(command: str) -> float:
            words = ["cargo", *command.split(), "--locked", "--manifest-path", f"{folder}/Cargo.toml"]
            return measure(words, len(os.sched_getaffinity(0))).cpu

        times = {"a cold `cargo build --release`": cargo("build --release")}
        (file,) = (file for file in Path(folder, "src").rglob("*.rs") if MESSAGE in file.read_text())
        file.write_text(file.read_text().replace(MESSAGE, MESSAGE.upper()))
        times["the same, after editing one message"] = cargo("build --release")
        check_out(commit, Path(folder))
        compiling = cargo("test --no-run")
        running = cargo("test")
        times["a cold `cargo test`"] = compiling + running
        return times | {"of which, compiling": compiling, "of which, running": running}


def build() -> None:
    header("CPU time", EARLIER, "now", "ratio")
    old = build_times(EARLIER)
    new = build_times("HEAD")
    for what in old:
        row(what, f"{old[what]:.0f} s", f"{new[what]:.0f} s", f"{new[what] / old[what]:.2f}")
