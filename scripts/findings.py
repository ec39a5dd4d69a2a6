"""Runs each command in docs/findings.md, rewrites the table under it, and renews plots/.

A table's headings say what goes in it. The prose is left alone, so read it again wherever a table has changed. Finished
runs are resumed, not repeated. Arguments keep it to the blocks of commands that contain one of them, such as `shared`.
"""

import csv
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/findings.md"
PLOTS = ["two_sample", "distance", "predictions", "fig3", "fig4a", "fig4b", "free_energy"]

PAPER_KL = 0.009
ANSWER = ["answer", "tv", "tv_interval"]

Result = Any
Row = dict[str, str]


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else "0" if abs(value) < 5e-4 else f"{value:#.3g}".rstrip(".")


def places(count: int) -> Callable[[float | None], str]:
    return lambda value: "–" if value is None else f"{value:.{count}f}"


TWO, THREE, FOUR = map(places, (2, 3, 4))


def estimate(value: float | None, interval: list[Any], show: Callable[[float | None], str] = TWO) -> str:
    return show(value) if interval[0] is None else f"{show(value)} [{show(interval[0])}, {show(interval[1])}]"


def named(result: Result, key: str, show: Callable[[float | None], str] = TWO) -> str:
    return estimate(result[key], result[f"{key}_interval"], show)


def answer(word: str, tv: float, interval: list[Any]) -> str:
    return f"**{word}**, {estimate(tv, interval)}"


def interpretation_cells(run: str) -> Row:
    with (ROOT / "runs/findings" / run / "tables/readings.csv").open() as file:
        # Each interpretation has a row at the fitted ξ, and then one at the paper's.
        readings = list(csv.DictReader(file))[1::2]

    def reach(reading: Row, column: str) -> bool:
        return float(reading[column] or "inf") <= PAPER_KL

    reaching = [reading for reading in readings if reach(reading, "kl")]
    return {
        "readings": str(len(readings)),
        "reach 0.009": str(len(reaching)),
        "of those, the control does too": str(sum(reach(reading, "kl_control") for reading in reaching)),
        "of those, one cluster has over 90%": str(sum(float(reading["largest_mass"]) > 0.9 for reading in reaching)),
        "controls that reach it": str(sum(reach(reading, "kl_control") for reading in readings)),
    }


def study_rows(run: str, summary: Result) -> list[Row]:
    posterior, tempered, predictive = *map(summary["answers"].get, ("posterior", "tempered")), summary["predictive"]
    distance, matched = summary["distance"]["posterior"], summary["distance"]["tempered"]
    alphas = [cluster["alpha"] for cluster in summary["clusters"]]
    sizes = [cluster["sample_size"] for cluster in summary["diffusion"]]

    logs_of_d = [cluster["log_d_xi"] for cluster in summary["clusters"]]
    verdict = summary["audit"]["verdict"]
    fine = summary["fine_partition"]

    def kl(candidate: str, against: str = "smc", table: Result = summary) -> str:
        rows = (row for row in table["divergences"] if (row["posterior"], row["candidate"]) == (against, candidate))
        return named(next(rows), "kl")

    def judged(judgement: Result, candidate: str, against: str = "smc") -> str:
        return f"**{judgement['outcome']}**: {kl(candidate, against)}; {kl(candidate, against, fine)}"

    row = {
        "run": run,
        "the posterior?": answer(*map(posterior.get, ANSWER)),
        "a tempered one?": answer(*map(tempered.get, ANSWER)),
        "distance": estimate(distance["value"], distance["interval"]),
        "sampling floor": TWO(distance["floor"]),
        "the prior's": TWO(distance["prior"]),
        "spread ratio": named(distance, "spread_ratio"),
        "distance there": estimate(matched["value"], matched["interval"]) if matched else "–",
        "balance": ", ".join(TWO(layer["sgd"]) for layer in summary["balance"]),
        "at nβ": named(tempered, "nbeta", number),
        "α": f"{min(alphas):.2f} to {max(alphas):.2f}",
        "1/D": f"{number(min(sizes))} to {number(max(sizes))}",
        "agreement": named(predictive, "agreement", THREE),
        "predictive TV": named(predictive, "tv", THREE),
        "log loss, SGD": named(predictive["sgd"], "log_loss", THREE),
        "log loss, posterior": named(predictive["smc"], "log_loss", THREE),
        "ξ": estimate(summary["xi"]["best"], summary["xi"]["interval"], number),
        "KL(posterior ‖ SGD)": judged(verdict["untempered"], "sgd"),
        "KL(posterior ‖ tempered SGD)": judged(verdict, "integrated"),
        "KL(posterior ‖ control)": f"{kl('integrated_control')}; {kl('integrated_control', table=fine)}",
        "KL(tempered posterior ‖ SGD)": judged(verdict["tempered_posterior"], "sgd", "smc_tempered"),
        "1/D_ξ": " to ".join(number(math.exp(-end(logs_of_d))) for end in (max, min)),
        "nβ from the masses": named(summary["tempered_posterior"], "nbeta_by_masses", number),
        "the posterior's masses": predicted(summary["llc_and_mass"]["posterior"]),
        "the same, by the variance of L": predicted(summary["llc_and_mass"]["posterior_by_variance"]),
        "SGD's masses": predicted(summary["llc_and_mass"]["sgd"]),
    } | interpretation_cells(run)
    return [row]


def predicted(found: Result) -> str:
    errors = ", ".join(places(1)(found[key]) for key in ("error_with_llc", "error_of_loss", "error_of_equal_masses"))
    return f"**{found['answer']}**: {named(found, 'coefficient')}; {errors}"


def paths_rows(run: str, paths: Result) -> list[Row]:
    opposite = sum(between["opposite"] for between in paths["clusters"])
    return [
        {
            "run": run,
            "region by region, against the line": named(paths, "local_gap", number),
            "opposite signs": f"{opposite} of {len(paths['pairs'])}",
            "the line, against a detour": named(paths, "detour_gap", number),
            "the integrals' error": number(paths["grid_error"]),
            "zero flux": f"**{paths['zero_flux']}**",
        }
    ]


def sweep_rows(_: str, sweep: Result) -> list[Row]:
    def row(values: list[str], result: Result) -> Row:
        return dict(zip(sweep["keys"], values, strict=True)) | {
            "a tempered posterior?": answer(result["tempered"], result["tv"][0], result["tv"][1]),
            "the posterior?": answer(result["posterior"], result["posterior_tv"][0], result["posterior_tv"][1]),
            "distance": estimate(*result["distance"]),
            "at nβ": number(result["matched_nbeta"][0]),
            "1/D": number(result["inverse_d"]),
            "memory, weights": estimate(*result["memory_weights"]),
            "memory, predictions": estimate(*result["memory_function"]),
        }

    return [row(cell["values"], cell["result"]) for cell in sweep["cells"]]


def lemma_rows(run: str, clusters: Result) -> list[Row]:
    return [
        {
            "run": run,
            "cluster": f"C{index + 1}",
            "1/D": number(test["sample_size"]),
            "loss under SGD": named(test["sgd"], "mean", FOUR),
            "loss under HMC": named(test["hmc"], "mean", FOUR),
            "KS distance": TWO(test["distance"]),
            "result": "agrees" if test["agrees"] else "differs" if test["settled"] else "not settled",
        }
        for index, tests in enumerate(clusters)
        for test in tests
    ]


def update_block(block: re.Match[str]) -> str:
    if sys.argv[1:] and not any(word in block["commands"] for word in sys.argv[1:]):
        return block[0]
    rows: list[Row] = []
    for line in block["commands"].splitlines():
        print(line, flush=True)
        _, command, run, *flags = shlex.split(line)
        program = [str(ROOT / "target/release/moonbayes"), "--json", "--quiet", command, run, *flags]
        done = subprocess.run(program, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        if read := {"study": study_rows, "sweep": sweep_rows, "lemma": lemma_rows, "paths": paths_rows}.get(command):
            rows += read(Path(run).name, json.loads(done.stdout))
    headings = block["headings"].split(" | ")
    lines = [headings, ["---"] * len(headings), *([row[heading] for heading in headings] for row in rows)]
    return f"```sh\n{block['commands']}```\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    BLOCK = r"```sh\n(?P<commands>(?:moonbayes \w+ runs/findings/.*\n)+)```\n\n\| (?P<headings>.*) \|\n(?:\|.*\n)+"
    PAGE.write_text(re.sub(BLOCK, update_block, PAGE.read_text()))
    for name in PLOTS if (ROOT / "runs/findings/default").exists() else []:
        for kind in ("png", "svg"):
            shutil.copy(ROOT / f"runs/findings/default/plots/{name}.{kind}", ROOT / "plots")
