"""What the peers share: their input, their batches and how they report."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Job = dict[str, Any]


def table(job: Job) -> tuple[Floats, Floats]:
    """The features, and the labels from 0."""
    rows = np.loadtxt(job["data"], delimiter=",", skiprows=1, dtype=np.float32)
    return rows[:, :-1].copy(), rows[:, -1].copy()


def starts(job: Job, count: int) -> list[tuple[Floats, Floats]]:
    """Each layer's weights [seed, in, out] and biases [seed, 1, out], as PyTorch draws them."""
    classes = int(table(job)[1].max()) + 1
    rng = np.random.default_rng(0)
    widths = [2, *job["hidden"], classes if classes > 2 else 1]

    def draw(fan_in: int, *shape: int) -> Floats:
        return rng.uniform(-(fan_in**-0.5), fan_in**-0.5, (count, *shape)).astype(np.float32)

    return [(draw(i, i, o), draw(i, 1, o)) for i, o in zip(widths, widths[1:], strict=False)]


def shuffles(job: Job, n: int) -> Iterator[NDArray[np.int64]]:
    """An epoch's batches as [seed, step, point]. NumPy shuffles much faster than either peer, which sorts."""
    rng = np.random.default_rng(1)
    order = np.tile(np.arange(n), (job["seeds"], 1))
    for _ in range(job["epochs"]):
        yield rng.permuted(order, axis=1).reshape(job["seeds"], -1, job["batch"])


def outputs(net: dict[str, Any], x: Any, library: Any = np) -> Any:
    """The outputs, as (…, point), of one-output ReLU networks named as by `export`, with any leading axes."""
    for depth in range(0, len(net), 2):
        x = library.maximum(x, 0) if depth else x
        x = x @ net[f"{depth}.weight"].mT + net[f"{depth}.bias"][..., None, :]
    return x[..., 0]


def mean_loss(found: Any, y: Any, is_regression: bool, library: Any = np) -> Any:
    return library.mean((found - y) ** 2 / 2 if is_regression else library.logaddexp(0, found) - y * found, axis=-1)


def run_job(works: dict[str, Callable[[Job], Callable[[], Any]]]) -> None:
    """Prepares and compiles the job on the command line, then times the work alone."""
    job = json.loads(sys.argv[1])
    work = works[job["work"]](job)
    cpu, wall = time.process_time(), time.perf_counter()
    values = np.asarray(work(), dtype=float)
    print(json.dumps({"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall, "values": values.tolist()}))
