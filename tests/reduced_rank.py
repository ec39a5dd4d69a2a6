"""λ(nβ) of linear networks 6-H-6 with a teacher of rank 3, against Aoyagi and Watanabe's exact learning coefficient.

Usage: python tests/reduced_rank.py MOONBAYES [FIGURE.png]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# The theory sees the rows and the noise only through n/s², which is 16,384. Few rows are quicker.
SIZE, RANK, ROWS, NOISE = 6, 3, 256, 0.125
WIDTHS = [3, 4, 5, 6]
# The theory holds well above nβ = 1, and well below n/s², past which the noise in the data is fitted at full rank.
HOTTEST, COLDEST = 400, 2500


def theory(width):
    total = width + RANK
    return (4 * total * SIZE - total**2 + total % 2) / 8


def write_table(path):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(SIZE, RANK)))[0] for _ in range(2))
    x = rng.normal(size=(ROWS, SIZE))
    y = x @ right @ left.T + NOISE * rng.normal(size=(ROWS, SIZE))
    names = [f"{letter}{i + 1}" for letter in "xy" for i in range(SIZE)]
    np.savetxt(path, np.hstack([x, y]), delimiter=",", fmt="%.7g", header=",".join(names), comments="")
    return ",".join(names[SIZE:])


def ladder(folder, table, targets, width):
    # A rung is the same whatever the noise is said to be, so this one ends the ladder at the last rung that is needed.
    settings = [f"data.label={targets}", "network.activation=linear", "network.bias=false", "likelihood.noise=0.32"]
    words = ["sample", folder / f"h{width}", "--sampler=smc", "--data", table, "--hidden", width, "--json", "--quiet"]
    words += [f"--set={setting}" for setting in settings]
    summary = json.loads(subprocess.run([sys.argv[1], *map(str, words)], stdout=subprocess.PIPE, check=True).stdout)
    assert summary["reference"]["sound"]
    return {key: np.array([rung[key] for rung in summary["ladder"]]) for key in ("nbeta", "lambda", "lambda_se")}


def average(rungs):
    used = (rungs["nbeta"] >= HOTTEST) & (rungs["nbeta"] <= COLDEST * 1.001)
    return rungs["lambda"][used].mean(), np.linalg.norm(rungs["lambda_se"][used]) / used.sum()


def draw(ladders, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    along, across = figure.subplots(1, 2)
    for (width, rungs), shade, marker in zip(ladders.items(), ["0.7", "0.5", "0.3", "0"], "os^v", strict=True):
        along.plot(rungs["nbeta"], rungs["lambda"], color=shade, marker=marker, markersize=3, label=f"H = {width}")
    along.axvspan(HOTTEST, COLDEST, color="0.92", zorder=0, label="averaged")
    along.set(xscale="log", xlabel="sample size nβ", ylabel="λ(nβ)")
    values, errors = np.array([average(rungs) for rungs in ladders.values()]).T
    across.plot(WIDTHS, [SIZE * width for width in WIDTHS], ":", color="0.4", label="d/2, as for a regular model")
    across.plot(WIDTHS, list(map(theory, WIDTHS)), color="0.6", label="Aoyagi and Watanabe")
    across.errorbar(WIDTHS, values, 1.96 * errors, fmt="o", markersize=4, color="#332288", label="moonbayes, 95%")
    across.set(xticks=WIDTHS, xlabel="hidden width H", ylabel="learning coefficient")
    along.legend(frameon=False), across.legend(frameon=False)
    figure.savefig(path, dpi=160)


def main(folder):
    targets = write_table(folder / "table.csv")
    ladders = {width: ladder(folder, folder / "table.csv", targets, width) for width in WIDTHS}
    if len(sys.argv) > 2:
        draw(ladders, sys.argv[2])
    found = {width: average(rungs) for width, rungs in ladders.items()}
    for width, (value, error) in found.items():
        print(f"H = {width}: {value:.2f} ± {error:.2f}, against {theory(width)}")
    assert all(abs(value - theory(width)) < 0.05 * theory(width) + 3 * error for width, (value, error) in found.items())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
