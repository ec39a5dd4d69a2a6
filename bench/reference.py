"""Compares a reference posterior that passed its checks with NUTS and MCLMC, by CPU time for each effective draw."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from datasets import ANY_EVIDENCE, CANCER, uci, write_cancer
from peer import mean_loss, outputs, table
from table import header, row
from timing import ALL_CORES, time_moonbayes, time_peer

TRACKED_PREDICTIONS = 8
COLUMNS = ["data", "sampler", "time", "effective draws", "its time for each, over ours", "mean loss", "judged"]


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


def against_peers(name: str, flags: str, lengths: dict[str, int], on_gpu: bool = False) -> None:
    """`lengths` has the `spacing` of MCLMC's draws in steps, and the `nuts_draws` of a chain.

    On a GPU, times are wall times and MCLMC is the only peer.
    """
    from numpyro.diagnostics import effective_sample_size

    run = Path(name)
    engine, cores = ("gpu", ALL_CORES) if on_gpu else ("simd", 1)
    cost = time_moonbayes("sample", run, f"--sampler smc {flags} {ANY_EVIDENCE} --engine {engine}", cores)
    seconds = cost.wall if on_gpu else cost.cpu
    summary = json.loads(cost.output)
    if not summary["reference"]["sound"]:
        sys.exit(f"the reference on {name} is not sound")
    smc, is_regression = summary["smc"], summary["criteria"]["noise"] is not None
    time_moonbayes("export", run, "ours.safetensors --what smc")
    chains = smc["replicates"] * smc["particles"]
    if summary["reference"]["basis"] == "mixing":
        with safe_open("ours.safetensors", "np") as file:
            chains = len(json.loads(file.metadata()["chains"]))
    own = quantities("ours.safetensors", chains, run, is_regression)
    chosen = [0, *(1 + np.argsort(own[..., 1:].var((0, 1)))[-TRACKED_PREDICTIONS:])]
    own = own[..., chosen]
    # The variance between our many chains gives their effective sample size.
    effective = min(chains * overall_ess(own.var((0, 1)) / own.mean(1).var(0, ddof=1)), own[..., 0].size)
    row(
        name,
        "ours",
        f"{seconds:.1f} s",
        f"{effective:.0f}",
        "",
        f"{smc['mean_loss']:.5f} ± {smc['mean_loss_se']:.5f}",
        "",
    )

    for peer in ["mclmc"] if on_gpu else ["mclmc", "nuts"]:
        job = {"work": peer, "data": str(run / "data.csv"), "like": "ours.safetensors", "out": f"{peer}.safetensors"}
        cpu, (count,) = time_peer("mcmc", job | lengths | {"is_regression": is_regression, "on_gpu": on_gpu})
        other = quantities(job["out"], int(count), run, is_regression)[..., chosen]
        sizes = effective_sample_size(other)
        loss, error = other[..., 0].mean(), other[..., 0].std() / np.sqrt(sizes[0])
        save_file(
            {key: stack.reshape(int(count), -1, *stack.shape[1:]) for key, stack in load_file(job["out"]).items()},
            job["out"],
        )
        judged = json.loads(time_moonbayes("judge", run, f"{peer}={job['out']}", cores).output)["scoreboard"]
        verdict = next(f"{one['answer']}, at {one['distance']:.2f}" for one in judged if one["name"] == peer)
        ratio = cpu / overall_ess(sizes) / (seconds / effective)
        row(
            "",
            peer.upper(),
            f"{cpu:.1f} s",
            f"{overall_ess(sizes):.0f}",
            f"{ratio:.1f}×",
            f"{loss:.5f} ± {error:.5f}",
            verdict,
        )
        # MCLMC has no Metropolis test, and may be biased.
        if peer == "nuts" and abs(loss - smc["mean_loss"]) > 4 * np.hypot(error, smc["mean_loss_se"]):
            sys.exit(f"NUTS has another mean loss on {name}")


def section(name: str, flags: Callable[[], str], spacing: int, nuts_draws: int = 256) -> Callable[[], None]:
    def run() -> None:
        write_cancer()
        header(*COLUMNS)
        against_peers(name, flags(), {"spacing": spacing, "nuts_draws": nuts_draws})

    run.__name__ = f"peers_{name}"
    return run


SECTIONS = [
    section("moons", lambda: "", 50),
    section("cancer", lambda: CANCER, 20),
    section("wine", lambda: "--data wine", 100),
    section("red", lambda: f"{uci('wine-quality-red')} --hidden 50", 100, 1024),
    section("concrete", lambda: f"{uci('concrete')} --hidden 50", 1000),
]
