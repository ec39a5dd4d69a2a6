"""Compares a reference posterior that passed its checks with NUTS, by CPU time for each effective draw."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from datasets import CANCER, uci, write_cancer
from peer import mean_loss, outputs, table
from table import header, row
from timing import time_moonbayes, time_peer

TRACKED_PREDICTIONS = 8


def quantities(file: str, chains: int, run: Path, is_regression: bool) -> Any:
    """The training loss, and then the predictions at the test points, as (chain, draw, quantity)."""
    x, y = table({"data": run / "data.csv"})
    points = table({"data": run / "test.csv"})[0] if (run / "test.csv").exists() else x
    stacks = {key: stack for key, stack in load_file(file).items() if key != "noise"}

    def chain_quantities(parts: tuple[Any, ...]) -> Any:
        net = dict(zip(stacks, parts, strict=True))
        found = outputs(net, points)
        predictions = found if is_regression else (1 + np.tanh(found / 2)) / 2
        return np.column_stack([mean_loss(outputs(net, x), y, is_regression), predictions])

    by_chain = (np.split(stack, chains) for stack in stacks.values())
    return np.array([chain_quantities(parts) for parts in zip(*by_chain, strict=True)])


def overall_ess(sizes: Any) -> float:
    """The smaller of the loss's effective sample size and the harmonic mean of the predictions'."""
    return float(min(sizes[0], 1 / np.mean(1 / sizes[1:])))


def against_nuts(name: str, flags: str, variants: list[str]) -> None:
    from numpyro.diagnostics import effective_sample_size

    runs = [Path(f"{name}-{index}") for index in range(len(variants))]
    costs = [
        time_moonbayes("sample", run, f"--sampler smc {flags} {more}") for run, more in zip(runs, variants, strict=True)
    ]
    summaries = [json.loads(cost.output) for cost in costs]
    if not all(summary["reference"]["sound"] for summary in summaries):
        sys.exit(f"the reference on {name} is not sound")
    is_regression = summaries[0]["criteria"]["noise"] is not None
    own = []
    for run, summary in zip(runs, summaries, strict=True):
        time_moonbayes("export", run, "ours.safetensors --what smc")
        particles = summary["smc"]["replicates"] * summary["smc"]["particles"]
        own.append(quantities("ours.safetensors", particles, run, is_regression))
    chosen = [0, *(1 + np.argsort(own[0][..., 1:].var((0, 1)))[-TRACKED_PREDICTIONS:])]

    job = {"work": "nuts", "data": str(runs[0] / "data.csv"), "like": "ours.safetensors", "out": "nuts.safetensors"}
    cpu, (chains,) = time_peer("numpyro", job | {"is_regression": is_regression})
    other = quantities("nuts.safetensors", int(chains), runs[0], is_regression)[..., chosen]
    sizes = effective_sample_size(other)
    row(name, "NUTS", f"{cpu:.1f} s", f"{overall_ess(sizes):.0f}", "")
    for more, cost, draws in zip(variants, costs, own, strict=True):
        # Each particle gives a short chain, and the variance between those chains gives the effective sample size.
        some = draws[..., chosen]
        effective = min(len(some) * overall_ess(some.var((0, 1)) / some.mean(1).var(0, ddof=1)), some[..., 0].size)
        ratio = cpu / overall_ess(sizes) / (cost.cpu / effective)
        row(name, f"`{more}`" if more else "ours", f"{cost.cpu:.1f} s", f"{effective:.0f}", f"{ratio:.1f}×")
    smc = summaries[0]["smc"]
    error = np.hypot(other[..., 0].std() / np.sqrt(sizes[0]), smc["mean_loss_se"])
    if abs(other[..., 0].mean() - smc["mean_loss"]) > 4 * error:
        sys.exit(f"NUTS has the mean loss {other[..., 0].mean()} on {name}, and SMC {smc['mean_loss']}")


def section(name: str, flags: Callable[[], str], variants: list[str]) -> Callable[[], None]:
    def run() -> None:
        write_cancer()
        header("data", "sampler", "CPU time", "effective draws", "NUTS's time for each, over ours")
        against_nuts(name, flags(), variants)

    run.__name__ = f"nuts_{name}"
    return run


# NUTS does not estimate the evidence, so SMC is not asked to estimate it precisely.
ANY_EVIDENCE = "--set smc.tolerance=100"
MORE_DRAWS = f"{ANY_EVIDENCE} --set smc.draws=128"
SECTIONS = [
    section("moons", lambda: "", ["", MORE_DRAWS]),
    section("cancer", lambda: CANCER, [ANY_EVIDENCE, MORE_DRAWS]),
    section("wine_quality", lambda: f"{uci('wine-quality-red')} --hidden 50", [ANY_EVIDENCE]),
]
