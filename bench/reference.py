"""A sound reference beside NUTS, for the same number of effective draws."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from peer import mean_loss, outputs, table
from table import header, row
from timing import ours, theirs

REPLICATES, DRAWS, UNCERTAIN = 32, 8, 8


def quantities(groups: dict[str, Any], run: Path, is_regression: bool) -> Any:
    """The training loss, and then the predictions at the test points, as (replicate or chain, draw, quantity)."""
    x, y = table({"data": run / "data.csv"})
    points = table({"data": run / "test.csv"})[0] if (run / "test.csv").exists() else x

    def of_group(net: dict[str, Any]) -> Any:
        found = outputs(net, points)
        predictions = found if is_regression else (1 + np.tanh(found / 2)) / 2
        return np.column_stack([mean_loss(outputs(net, x), y, is_regression), predictions])

    return np.array([of_group(dict(zip(groups, parts, strict=True))) for parts in zip(*groups.values(), strict=True)])


def worth(sizes: Any) -> float:
    """The less of the loss's effective size and that of the predictions together."""
    return float(min(sizes[0], 1 / np.mean(1 / sizes[1:])))


def against_nuts(name: str, flags: str) -> None:
    from numpyro.diagnostics import effective_sample_size

    run, sample = Path(f"many-{name}"), f"--sampler smc {flags} --set smc.draws="
    summary = json.loads(ours("sample", run, f"{sample}{DRAWS} --set smc.replicates={REPLICATES}", cores=2).output)
    is_regression = summary["criteria"]["noise"] is not None
    ours("export", run, "ours.safetensors --what smc")
    stacks = {key: one.reshape(REPLICATES, -1, *one.shape[1:]) for key, one in load_file("ours.safetensors").items()}
    own = quantities(stacks, run, is_regression)
    chosen = [0, *(1 + np.argsort(own[..., 1:].var((0, 1)))[-UNCERTAIN:])]

    job = {"work": "nuts", "data": str(run / "data.csv"), "like": "ours.safetensors", "out": "nuts.safetensors"}
    cpu, (warm_up,) = theirs("numpyro", job | {"nbeta": summary["nbeta"], "is_regression": is_regression})
    own, other = own[..., chosen], quantities(load_file("nuts.safetensors"), run, is_regression)[..., chosen]
    sizes = effective_sample_size(other)
    row(name, "NUTS", f"{cpu:.1f} s, of which warm-up {warm_up:.1f} s", f"{worth(sizes):.0f}", "", "")
    for draws in (1, DRAWS):
        cost = ours("sample", Path(f"{name}-{draws}"), f"{sample}{draws}")
        default = json.loads(cost.output)
        if not default["reference"]["sound"]:
            sys.exit(f"the reference on {name} is not sound")
        # A particle's first draw is the one that it gives by default.
        some = own[:, :: DRAWS // draws]
        effective = default["smc"]["replicates"] * worth(some.var((0, 1)) / some.mean(1).var(0, ddof=1))
        time = warm_up + (cpu - warm_up) * effective / worth(sizes)
        ratios = f"{time / cost.cpu:.1f}×", f"{cpu / worth(sizes) / (cost.cpu / effective):.1f}×"
        row(name, f"`smc.draws={draws}`", f"{cost.cpu:.1f} s", f"{effective:.0f}", *ratios)
    error = np.hypot(other[..., 0].std() / np.sqrt(sizes[0]), summary["smc"]["mean_loss_se"])
    if abs(other[..., 0].mean() - summary["smc"]["mean_loss"]) > 4 * error:
        sys.exit(f"NUTS has the mean loss {other[..., 0].mean()} on {name}, and SMC {summary['smc']['mean_loss']}")


def section(name: str, flags: str) -> Callable[[], None]:
    def run() -> None:
        from sklearn.datasets import load_breast_cancer

        np.savetxt("cancer.csv", np.column_stack(load_breast_cancer(return_X_y=True)), delimiter=",", fmt="%.10g")
        header("data", "sampler", "CPU time", "effective draws", "NUTS's time for as many, over ours", "per draw")
        against_nuts(name, flags)

    run.__name__ = f"nuts_{name}"
    return run


SECTIONS = [
    section("moons", ""),
    section("cancer", "--data cancer.csv --hidden 16,16 --set data.standardize=true --set data.test=0.2"),
    section("diabetes", "--data diabetes"),
]
