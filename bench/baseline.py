"""This tree beside the first release."""

import json
import os
import subprocess
import tempfile
from functools import cache
from math import exp, sqrt
from pathlib import Path
from statistics import mean

from table import header, row
from timing import PROGRAM, ROOT, Cost, measure, once, ours

FIRST = "d4774de"


def check_out(commit: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)


@cache
def first() -> Path:
    folder = ROOT / "target" / FIRST
    program = folder / "target/release/moonbayes"
    if not program.exists():
        check_out(FIRST, folder)
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=folder, check=True)
    return program


def both(command: str, name: str, flags: str = "", cores: int = 1, repeats: int = 1) -> tuple[Cost, Cost]:
    """The two take turns, since the machine's speed drifts, and the pair with the median ratio is kept."""
    pairs, sides = [], list(enumerate((first(), PROGRAM)))
    for repeat in range(repeats):
        keep = repeat == repeats - 1
        old, new = (once(command, Path(f"{name}-{side}"), flags, cores, program, keep) for side, program in sides)
        pairs.append((old, new))
    return sorted(pairs, key=lambda pair: pair[1].cpu / pair[0].cpu)[repeats // 2]


def beside(what: str, old: float, new: float, unit: str = "") -> None:
    row(what, f"{old:.3g}{unit}", f"{new:.3g}{unit}", f"{new / old:.2f}")


def study() -> None:
    header("the default study", FIRST, "now", "ratio")
    old, new = both("study", "default", cores=2, repeats=3)
    beside("CPU time", old.cpu, new.cpu, " s")
    beside("peak memory", old.megabytes, new.megabytes, " MB")
    for command, flags in [("compare", "--xi 0.5"), ("report", "--set tempering.rule=mass")]:
        old, new = both(command, "default", flags, repeats=3)
        beside(f"then `{command} {flags}`", old.cpu, new.cpu, " s")
    old, new = both("train", "train", "--seeds 2000", repeats=5)
    beside("`train --seeds 2000`", old.cpu, new.cpu, " s")


def parts() -> None:
    """What the first release did not have. On one core a stage's time, as moonbayes prints it, is its CPU time."""
    header("part of the study", "CPU time, 500 seeds", "5,000 seeds")
    columns = []
    for seeds in (500, 5000):
        run = Path(f"parts-{seeds}")
        ours("train", run, f"--seeds {seeds}", cores=2)
        twins = ours("twins", run, repeats=9).stage("twins")
        ours("sample", run, "--sampler smc", cores=2)
        answers = ours("compare", run, repeats=3).stage("answers")
        # A picture that is there is not drawn again.
        none = ours("report", run, repeats=5).stage("figures")
        for name in ("two_sample", "losses", "differences", "predictions"):
            (run / f"plots/{name}.png").unlink()
        columns.append((twins, answers, ours("report", run, repeats=5).stage("figures") - none))
    for name, *times in zip(("twins", "the direct test and the predictions", "their pictures"), *columns, strict=True):
        row(name, *(f"{time:.2f} s" for time in times))


def sampler() -> None:
    """Time × variance is the cost of a given error. The masses' variance is read from their intervals."""
    replicates = 64
    header("data", "CPU time", "variance of log Z", "of the masses", "time × variance of log Z", "of the masses")
    tables = {"moons": "moons", "iris": "iris"}
    for name in ("circles", "xor", "spirals"):
        ours("train", Path(name), f"--data {name} --seeds 1")
        tables[name] = f"{name}/data.csv"
    for name, source in tables.items():
        both("train", f"smc-{name}", f"--data {source} --epochs 800 --set smc.particles=64")
        costs = both("sample", f"smc-{name}", f"--sampler smc --set smc.replicates={replicates}", cores=2)
        summaries = [json.loads(cost.output) for cost in both("compare", f"smc-{name}", cores=2)]
        evidence = [summary["smc"]["log_evidence_se"] ** 2 for summary in summaries]
        masses = [mean((high - low) ** 2 for low, high in summary["mass_intervals"]["smc"]) for summary in summaries]
        time, variances = costs[1].cpu / costs[0].cpu, [new / old for old, new in (evidence, masses)]
        row(name, *(f"{ratio:.2f}" for ratio in [time, *variances, *(time * ratio for ratio in variances)]))
    print(f"\nA ratio of variances is known to a factor of {exp(2 * sqrt(4 / replicates)):.1f}.")
    ours("export", Path("smc-moons-0"), "old.safetensors --what smc", program=first())
    ours("import", Path("old-draws"), "old.safetensors")
    ours("sample", Path("old-draws"), "--sampler smc --set smc.replicates=8", cores=2)
    answer = json.loads(ours("compare", Path("old-draws"), cores=2).output)["answers"]["posterior"]
    print(f"The old draws against the new: {answer['answer']}, tv {answer['tv']:.2f} in {answer['tv_interval']}.")
    header("where subsets help little", FIRST, "now", "ratio")
    wine = "--data wine --set smc.particles=32 --set smc.replicates=1"
    for index, flags in enumerate(["--set data.n=16", "--set data.n=128 --set data.noise=3", wine]):
        old, new = both("sample", f"hard-{index}", f"--sampler smc {flags}", repeats=5)
        beside(f"`{flags}`", old.cpu, new.cpu, " s")


def build() -> None:
    header("from nothing, CPU time", FIRST, "now", "ratio")
    for command in ("build --release", "test"):
        times = []
        for commit in (FIRST, "HEAD"):
            with tempfile.TemporaryDirectory() as folder:
                check_out(commit, Path(folder))
                cargo = ["cargo", *command.split(), "--locked", "--manifest-path", f"{folder}/Cargo.toml"]
                times.append(measure(cargo, len(os.sched_getaffinity(0))).cpu)
        beside(f"`cargo {command}`", times[0], times[1], " s")
