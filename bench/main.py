"""Prints the tables of docs/performance.md. Arguments name the sections to run; the default is all but `gpu`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from math import hypot, sqrt
from pathlib import Path
from statistics import mean, stdev

import baseline
import reference
from datasets import ANY_EVIDENCE, uci
from gpu import gpu
from table import header, row
from timing import ALL_CORES, MOONS, RELEASE, ROOT, column, measure, time_moonbayes, time_peer

Estimate = tuple[float, float]
ON_MOONS = f"--data {MOONS.name}"


def estimate(values: list[float]) -> Estimate:
    return mean(values), stdev(values) / sqrt(len(values))


def mean_of(run: Path, name: str) -> Estimate:
    return estimate(column(run, name))


def versus(work: str, peer: str, times: tuple[float, float], own: Estimate, other: Estimate) -> None:
    """Prints one row of timings against a peer. The ratio is valid only if the two reach the same result."""
    results = [f"{value:.4g} ± {error:.2g}" for value, error in (own, other)]
    row(work, peer, f"{times[0]:.2f} s", f"{times[1]:.1f} s", f"{times[1] / times[0]:.1f}×", *results)
    if abs(own[0] - other[0]) > 4 * hypot(own[1], other[1]):
        sys.exit(f"{peer} did not reach the same result on {work}")


def peers() -> None:
    header("work", "peer", "ours", "theirs", "ratio", "our result", "theirs")
    for width, batch in [(8, 8), (8, 32), (32, 32)]:
        run = Path(f"sgd-{width}-{batch}")
        work = f"500 seeds, 2-{width}-{width}-1, batch {batch}"
        cpu = time_moonbayes("train", run, f"{ON_MOONS} --hidden {width},{width} --batch {batch}", repeats=5).cpu
        job = {"hidden": [width, width], "batch": batch, "epochs": 200}
        loss = mean_of(run, "loss")
        competitors = [("JAX", "jax", "sgd", 500)]
        if batch == 8:
            competitors += [
                ("PyTorch, batched", "torch", "batched", 500),
                ("PyTorch, a loop (from 16)", "torch", "loop", 16),
            ]

        for name, library, kind, seeds in competitors:
            time, losses = time_peer(library, job | {"work": kind, "seeds": seeds})
            versus(work, name, (cpu, time * 500 / seeds), loss, estimate(losses))

    run = Path("sgd-8-8")
    time_moonbayes("export", run, "weights.safetensors")
    cpu = time_moonbayes("llc", run, "--set llc.sampler=sgld", repeats=3).cpu
    time, llcs = time_peer("jax", {"work": "llc", "weights": "weights.safetensors"})
    versus("LLC of 500 solutions", "JAX", (cpu, time), mean_of(run, "llc"), estimate(llcs))

    cost = time_moonbayes("sample", Path("smc"), f"{ON_MOONS} --sampler smc --hidden 4,4", repeats=3)
    time, evidences = time_peer("jax", {"work": "smc", "hidden": [4, 4], "replicates": 4})
    smc = json.loads(cost.output)["smc"]
    own = smc["log_evidence"], smc["log_evidence_se"]
    versus("SMC, 2-4-4-1", "BlackJAX", (cost.cpu, time), own, estimate(evidences))


def kinds() -> None:
    """The default training with another activation, and with the lower moon's right half as a third class."""
    heading, *lines = MOONS.read_text().splitlines()
    split = [line[:-1] + "2" if line.endswith("1") and float(line.split(",")[0]) > 1 else line for line in lines]
    Path("three.csv").write_text("\n".join([heading, *split]))
    header("work", "peer", "ours", "theirs", "ratio", "our result", "theirs")
    for work, data, activation in [
        ("ReLU", MOONS.name, "relu"),
        ("tanh", MOONS.name, "tanh"),
        ("three classes", "three.csv", "relu"),
    ]:
        run = Path(f"{activation}-{Path(data).stem}")
        cpu = time_moonbayes("train", run, f"--data {data} --set network.activation={activation}", repeats=5).cpu
        job = {"work": "sgd", "hidden": [8, 8], "batch": 8, "epochs": 200, "seeds": 500}
        time, losses = time_peer("jax", job | {"data": data, "activation": activation})
        versus(work, "JAX", (cpu, time), mean_of(run, "loss"), estimate(losses))


def regression() -> None:
    """The moons' labels, read as classes and as a number. The pairs alternate, since the machine's speed drifts."""
    header("network", "classes", "regression", "ratio")
    for index, shape in enumerate(["--hidden 8,8", "--hidden 8,8 --set network.activation=tanh", "--hidden 32,32"]):
        tasks = ["classification", "regression"]
        flags = [f"{ON_MOONS} {shape} --set data.task={task} --seeds 256" for task in tasks]
        pairs = [
            [time_moonbayes("train", Path(f"task-{index}-{turn}-{i}"), flags[i]).cpu for i in (0, 1)]
            for turn in range(5)
        ]
        classes, number = sorted(pairs, key=lambda pair: pair[1] / pair[0])[2]
        row(f"`{shape}`", f"{classes:.2f} s", f"{number:.2f} s", f"{number / classes:.2f}")


def peak() -> None:
    """Full-batch gradients, through one block of SGLD chains that keep almost nothing."""
    most = float(measure([str(RELEASE / "peak")], 1).output)
    header("network", "multiply-adds a second", f"share of the peak, {most / 1e9:.0f} G")
    for width in (4, 8, 16, 32):
        steps = 8_000_000 // width**2
        chains = f"--set sgld.start=prior --set sgld.draws=4 --set sgld.thin={steps // 4}"
        cost = time_moonbayes(
            "sample", Path(f"peak-{width}"), f"--sampler sgld --hidden {width},{width} {chains}", repeats=3
        )
        # Each weight is used in the forward pass, for its own gradient and, after the first layer, to backpropagate.
        rate = (3 * (width**2 + width) + 2 * 2 * width) * 512 * 16 * steps / cost.cpu
        row(f"2-{width}-{width}-1", f"{rate / 1e9:.0f} G", f"{rate / most:.0%}")


def threads() -> None:
    """The machine's speed drifts, so each two-thread run is compared with the one-thread run just before it."""
    header("work", "one thread", "two", "ratio", "its range", "cores kept busy")
    for work, command, flags in [
        ("train", "train", "--seeds 2000"),
        ("llc", "llc", ""),
        ("smc", "sample", "--sampler smc"),
        ("chains", "sample", f"--sampler smc --set data.n=4096 {ANY_EVIDENCE}"),
        ("study", "study", ""),
        ("sweep", "sweep", "--seeds 100 --grid cluster.k=2,3,4,5"),
    ]:
        pairs = []
        for repeat in range(5):
            runs = {cores: Path(f"threads-{work}-{repeat}-{cores}") for cores in (1, 2)}
            if work == "llc":
                time_moonbayes("train", runs[1], cores=2)
                shutil.copytree(runs[1], runs[2])
            pairs.append([time_moonbayes(command, run, flags, cores) for cores, run in runs.items()])
        pairs.sort(key=lambda pair: pair[0].wall / pair[1].wall)
        least, *_, most = (one.wall / two.wall for one, two in pairs)
        one, two = pairs[len(pairs) // 2]
        ratios = f"{one.wall / two.wall:.2f}×", f"{least:.2f} to {most:.2f}", f"{two.cpu / two.wall:.2f}"
        row(f"`{work}`", f"{one.wall:.2f} s", f"{two.wall:.2f} s", *ratios)


def cores() -> None:
    header("draws for `wine-quality-red` at 50", "one core", f"{ALL_CORES} cores", "ratio")
    flags = f"--sampler smc {uci('wine-quality-red')} --hidden 50 {ANY_EVIDENCE}"
    one, many = (time_moonbayes("sample", Path(f"cores-{count}"), flags, count).wall for count in (1, ALL_CORES))
    row("wall time", f"{one:.1f} s", f"{many:.1f} s", f"{one / many:.2f}×")


def scale() -> None:
    cases = {"seeds": "--seeds 5000", "rows": "--set data.n=5120"}
    costs = {name: time_moonbayes("study", Path(name), flags, 2) for name, flags in ({"base": ""} | cases).items()}
    header("stage", "default", "ten times the seeds", "ten times the rows")
    for stage in ("train", "llc", "sgld", "smc", "compare", "figures"):
        time = {name: cost.stage(stage) for name, cost in costs.items()}
        row(f"`{stage}`", f"{time['base']:.2f} s", *(f"{time[name] / time['base']:.1f}×" for name in cases))


def rows() -> None:
    """More rows also make a colder posterior, which takes more moves."""
    header("`sample --sampler smc`", "512 rows", "5,120 rows", "ratio")
    for name, flags in [("by default", ""), ("the draws alone", ANY_EVIDENCE)]:
        small, large = (
            time_moonbayes("sample", Path(f"rows-{n}-{len(flags)}"), f"--sampler smc --set data.n={n} {flags}").cpu
            for n in (512, 5120)
        )
        row(name, f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}×")


def growth() -> None:
    """Times the commands whose cost should grow no faster than their input, or not at all."""
    header("work", "small", "large", "ratio")

    def pair(work: str, small: float, large: float) -> None:
        row(work, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}×")

    def after_training(name: str, flags: str, command: str, repeats: int) -> float:
        time_moonbayes("train", Path(name), flags, cores=2)
        return time_moonbayes(command, Path(name), repeats=repeats).cpu

    pair(
        "`twins`, 512 and 5,120 rows", *(after_training(f"n{n}", f"--set data.n={n}", "twins", 3) for n in (512, 5120))
    )
    pair(
        "`status`, 500 and 50,000 seeds", *(after_training(f"s{n}", f"--seeds {n}", "status", 5) for n in (500, 50000))
    )
    time_moonbayes("export", Path("s500"), "first.safetensors")
    time_moonbayes("judge", Path("judged"), "first=first.safetensors", cores=2)
    times = []
    for seeds in (1000, 10000):
        time_moonbayes("train", Path("method"), f"--seeds {seeds}", cores=2)
        time_moonbayes("export", Path("method"), "more.safetensors")
        times.append(time_moonbayes("judge", Path("judged"), "more=more.safetensors", repeats=3).cpu)
    pair("`judge` of one more method, 1,000 and 10,000 draws", *times)


def memory() -> None:
    header("command", "wall time on two cores", "peak memory")
    for index, (command, flags) in enumerate([("study", ""), ("study", "--seeds 50000"), ("wells", "")]):
        cost = time_moonbayes(command, Path(f"memory-{index}"), flags, 2)
        row(f"`{f'{command} {flags}'.strip()}`", f"{cost.wall:.1f} s", f"{cost.megabytes:.0f} MB")


def optimised() -> Path:
    subprocess.run(["cargo", "build", "--quiet", "--locked", "--profile", "optimised"], cwd=ROOT, check=True)
    return ROOT / "target/optimised/moonbayes"


def engines() -> None:
    """The default training, scaled up from fewer seeds."""
    header("engine", "CPU time for 500 seeds", "over `simd`'s")
    simd = time_moonbayes("train", Path("simd"), repeats=5).cpu
    row("`simd`", f"{simd:.2f} s", "")
    for name, program in [("release", RELEASE / "moonbayes"), ("optimised", optimised())]:
        cpu = (
            time_moonbayes("train", Path(f"candle-{name}"), "--engine candle --seeds 32", program=program).cpu
            * 500
            / 32
        )
        row(f"`candle`, in the profile `{name}`", f"{cpu:.0f} s", f"{cpu / simd:.0f}×")
    header("hidden widths", "batch", "`simd`", "`candle`", "ratio")
    for width, epochs in [(32, 64), (128, 8), (512, 1), (1024, 1)]:
        for batch in (8, 512):
            flags = f"--seeds 16 --hidden {width},{width} --batch {batch} --epochs {epochs * (1 if batch == 8 else 4)}"
            simd, candle = (
                time_moonbayes(
                    "train", Path(f"{engine}-{width}-{batch}"), f"{flags} --engine {engine}", program=optimised()
                ).cpu
                for engine in ("simd", "candle")
            )
            row(f"{width}, {width}", batch, f"{simd:.2f} s", f"{candle:.2f} s", f"{candle / simd:.1f}×")


SECTIONS: list[Callable[[], None]] = [
    peers,
    kinds,
    regression,
    peak,
    threads,
    cores,
    scale,
    rows,
    growth,
    memory,
    engines,
]
# A child's peak memory starts at this process's, so the sections that import large libraries come last.
SECTIONS += [baseline.study, baseline.llc, baseline.llc_rows, baseline.build, *baseline.POSTERIORS, *reference.SECTIONS]

if __name__ == "__main__":
    by_name = {section.__name__: section for section in [*SECTIONS, gpu]}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"no section {', '.join(unknown)}; choose from {', '.join(by_name)}")
    print(*re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copy(MOONS, folder)
        for name in sys.argv[1:] or [section.__name__ for section in SECTIONS]:
            by_name[name]()
