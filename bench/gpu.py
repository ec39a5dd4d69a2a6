"""The GPU engine against one CPU core, and against JAX and BlackJAX on the same GPU. Times are wall times."""

import subprocess
import sys
from pathlib import Path

from datasets import uci
from reference import COLUMNS, against_peers
from table import header, row
from timing import ALL_CORES, time_moonbayes, time_peer

LEAPFROGS = 256
CHAINS = 8
# A measurement is made again with more work until it takes this many seconds.
LONG_ENOUGH = 2.0
JAX_BATCHES = [512, 4096, 16384]
# Two fifths of the default budget on a GPU, so about four minutes.
BUDGET = 1000


def our_rate(run: Path, flags: str, engine: str, seeds: int) -> float:
    """Gradients a second in the LLC's HMC, which takes a known number of them."""
    time_moonbayes("train", run, f"{flags} --seeds {seeds} --epochs 2", ALL_CORES)
    steps = LEAPFROGS
    while True:
        lengths = f"--set llc.leapfrogs={LEAPFROGS} --set llc.burn_in={LEAPFROGS} --set llc.steps={steps}"
        hmc = f"--set llc.sampler=hmc --set llc.chains={CHAINS} {lengths} --engine {engine}"
        seconds = time_moonbayes("llc", run, hmc, ALL_CORES if engine == "gpu" else 1).stage("llc")
        if seconds >= LONG_ENOUGH:
            return seeds * CHAINS * (LEAPFROGS + steps) / seconds
        steps *= 4


def jax_rate(run: Path, is_regression: bool, batch: int) -> float:
    time_moonbayes("export", run, f"{run}.safetensors")
    job = {"work": "leapfrog", "data": str(run / "data.csv"), "like": f"{run}.safetensors", "on_gpu": True}
    seconds, (gradients,) = time_peer("mcmc", job | {"is_regression": is_regression, "batch": batch, "steps": 200})
    return gradients / seconds


def gradients(seeds_on_gpu: int, jax_batches: list[int]) -> None:
    header("gradients a second", "GPU", "over one core's", "over JAX's at its best batch")
    for name, flags in [("concrete", f"{uci('concrete')} --hidden 50 --lr 0.001"), ("moons", "")]:
        on_gpu = our_rate(Path(f"{name}-gpu"), flags, "gpu", seeds_on_gpu)
        on_cpu = our_rate(Path(f"{name}-cpu"), flags, "simd", 2)
        by_jax = max(jax_rate(Path(f"{name}-cpu"), name == "concrete", batch) for batch in jax_batches)
        row(name, f"{on_gpu:.3g}", f"{on_gpu / on_cpu:.3g}×", f"{on_gpu / by_jax:.3g}×")


def gpu() -> None:
    if subprocess.run([sys.executable, "-c", "import jax; jax.devices('gpu')"], capture_output=True).returncode:
        sys.exit("JAX finds no GPU; install jax[cuda12] at the version in bench/requirements.txt")
    gradients(512, JAX_BATCHES)
    header(*COLUMNS)
    against_peers(
        "concrete", f"{uci('concrete')} --hidden 50 --set smc.budget={BUDGET}", {"spacing": 1600}, on_gpu=True
    )
