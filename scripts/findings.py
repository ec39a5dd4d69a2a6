"""Runs each command in docs/findings.md, rewrites the table under it, and renews plots/.

The prose is left alone, so read it again wherever a table has changed. Finished runs are resumed, not repeated.
"""

import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/findings.md"
PLOTS = ["fig1", "fig3", "fig4a", "fig4b", "clusters", "tempered_posterior", "steady_state"]

Result = Any
Rows = list[dict[str, str]]


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else "0" if abs(value) < 5e-4 else f"{value:#.3g}".rstrip(".")


def mass(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}" if value < 10 else f"{value:.0f}"


def estimate(value: float | None, interval: list[float | None], show: Callable[[float | None], str] = mass) -> str:
    return show(value) if interval[0] is None else f"{show(value)} [{show(interval[0])}, {show(interval[1])}]"


def of_study(summary: Result) -> Rows:
    return [
        {
            "posterior": f"`{row['posterior']}`",
            "candidate": f"`{row['candidate']}`",
            "KL": estimate(row["kl"], row["kl_interval"]),
            "total variation": estimate(row["tv"], row["tv_interval"]),
        }
        for row in summary["divergences"]
        if row["posterior"] == "smc"
        or row["candidate"] == "sgd"
        or row["posterior"] + row["candidate"] == "sglddensity"
    ]


def of_sweep(sweep: Result) -> Rows:
    def row(values: list[str], result: Result) -> dict[str, str]:
        return dict(zip(sweep["keys"], values, strict=True)) | {
            "ξ": estimate(result["xi"][0], result["xi"][1], number),
            "1/D": number(result["inverse_d"]),
            "fitted nβ": estimate(result["nbeta"][0], result["nbeta"][1], number),
            "KL untempered": estimate(*result["kl_untempered"]),
            "KL tempered": estimate(*result["kl_tempered"]),
            "KL control": mass(result["kl_control"][0]),
            "beats control": {True: "yes", False: "no", None: "–"}[result["beats_control"]],
            "coverage": f"{result['coverage']:.0%}",
            "verdict": f"{result['verdict']} ({', '.join(reason.split('_')[-1] for reason in result['reasons'])})",
        }

    return [row(cell["values"], cell["result"]) for cell in sweep["cells"]]


def of_lemma(clusters: Result) -> Rows:
    return [
        {
            "cluster": f"C{index + 1}",
            "1/D": number(test["sample_size"]),
            "loss under SGD": estimate(test["sgd"]["mean"], test["sgd"]["mean_interval"]),
            "loss under HMC": estimate(test["hmc"]["mean"], test["hmc"]["mean_interval"]),
            "KS distance": mass(test["distance"]),
        }
        for index, tests in enumerate(clusters)
        for test in tests
    ]


def renew(block: re.Match[str]) -> str:
    """Runs a block's commands. The last one gives the table."""
    for line in block["commands"].splitlines():
        print(line, flush=True)
        words = shlex.split(line)[1:]
        program = ["cargo", "run", "--release", "--quiet", "--", "--json", "--quiet"]
        done = subprocess.run([*program, *words], cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
    rows = {"study": of_study, "sweep": of_sweep, "lemma": of_lemma}[words[0]](json.loads(done.stdout))
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return f"```sh\n{block['commands']}```\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(re.sub(r"```sh\n(?P<commands>(?:moonbayes .*\n)+)```\n\n(?:\|.*\n)+", renew, PAGE.read_text()))
    for name in PLOTS:
        for kind in ("png", "svg"):
            shutil.copy(ROOT / f"runs/findings/default/plots/{name}.{kind}", ROOT / "plots")
