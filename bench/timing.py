"""Runs moonbayes and the peers on chosen cores, and measures them."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from peer import Job

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
PROGRAM = Path(os.environ.get("MOONBAYES_COMMAND", RELEASE / "moonbayes")).absolute()
ALL_CORES = len(os.sched_getaffinity(0))
MOONS = ROOT / "tests/reference/moons.csv"


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float
    output: str
    log: str

    def stage(self, name: str) -> float:
        """A stage's wall time, as moonbayes reports it."""
        return sum(map(float, re.findall(rf"^ *{name} ([\d.]+) s$", self.log, re.MULTILINE)))


def measure(command: list[str], cores: int) -> Cost:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        pinned = ["taskset", "--cpu-list", ",".join(map(str, allowed)), *command]
        _, status, usage = os.wait4(subprocess.Popen(pinned, stdout=output, stderr=log).pid, 0)
        wall = time.perf_counter() - began
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output.read(), log.read())


def once(command: str, run: Path, flags: str, cores: int, program: Path, keep: bool) -> Cost:
    """Times one run of the command. Unless `keep` is set, the folder is then restored to its earlier state."""
    before = run.with_name(f"{run.name}.before")
    run.mkdir(exist_ok=True)
    if not keep:
        shutil.copytree(run, before)
    cost = measure([str(program), command, str(run), "--json", *flags.split()], cores)
    if not keep:
        shutil.rmtree(run)
        before.rename(run)
    return cost


def time_moonbayes(
    command: str, run: Path, flags: str = "", cores: int = 1, repeats: int = 1, program: Path = PROGRAM
) -> Cost:
    """The median run by wall time, among repeats that each start from the same state of the folder."""
    costs = [once(command, run, flags, cores, program, repeat == repeats - 1) for repeat in range(repeats)]
    return sorted(costs, key=lambda cost: cost.wall)[repeats // 2]


def column(run: Path, name: str) -> list[float]:
    with open(run / "solutions.csv") as file:
        return [float(line[name]) for line in csv.DictReader(file)]


def time_peer(library: str, job: Job) -> tuple[float, list[float]]:
    """A peer's results, after its time without compilation: CPU time on one core, or wall time `on_gpu`."""
    script = ROOT / f"bench/peer_{library}.py"
    command = [sys.executable, str(script), json.dumps({"data": str(MOONS)} | job)]
    result = json.loads(measure(command, ALL_CORES if job.get("on_gpu") else 1).output)
    return result["wall" if job.get("on_gpu") else "cpu"], result["values"]
