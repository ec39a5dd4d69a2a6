"""The table of methods: of one run, or averaged over several splits."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._command import InputError, call
from ._display import as_html, as_text, format_number, with_error
from ._figure import Figure
from ._settings import StrPath

Row = dict[str, Any]


def score(key: str, digits: str) -> Callable[[Row], str]:
    return lambda row: (
        with_error(row[key], row[f"{key}_se"]) if "runs" in row else format_number(row.get(key), digits=digits)
    )


def distance(row: Row) -> str:
    return score("distance", "")(row) if "runs" in row else format_number(row["distance"], row["distance_interval"])


COLUMNS: dict[str, Callable[[Row], str]] = {
    "method": lambda row: str(row["name"]),
    "splits": lambda row: str(row.get("runs", "")),
    "rank": lambda row: "–".join(map(str, dict.fromkeys(row.get("rank") or []))),
    "RMSE": score("rmse", "#.3g"),
    "accuracy": score("accuracy", ".3f"),
    "log loss": score("log_loss", ".3f"),
    "noise": lambda row: {"posterior": "posterior's"}.get(row.get("noise", ""), row.get("noise") or ""),
    "distance": distance,
    "spread ratio": score("spread_ratio", ".2f"),
    "posterior?": lambda row: str(row.get("answer", "")),
    "how it differs": lambda row: str(row.get("finding", "")),
    "R-hat": lambda row: format_number(row.get("rhat")),
    "ESS": lambda row: format_number(row.get("ess"), digits=".0f"),
    "missing from": lambda row: ", ".join(row.get("missing", [])),
}


class Scoreboard(Mapping[str, Row]):
    """Each method's row of `summary.json` under its name, nearest to the posterior first."""

    def __init__(self, summary: Mapping[str, Any], folder: Path) -> None:
        self.rows: list[Row] = summary.get("scoreboard", [])
        self.differences: list[Row] = summary.get("differences", []) if "runs" in summary else []
        """Over several splits: the paired differences between every two methods."""
        # The table and the figure are read at once, since the folder may later change or be deleted.
        latex = folder / "tables/scoreboard.tex"
        self._latex = latex.read_text(encoding="utf-8") if self.rows and latex.exists() else None
        self._figure = Figure.load(folder, "scoreboard") if (folder / "plots/scoreboard.svg").exists() else None

    def __getitem__(self, name: str) -> Row:
        return {row["name"]: row for row in self.rows}[name]

    def __iter__(self) -> Iterator[str]:
        return (row["name"] for row in self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def to_pandas(self) -> Any:
        """A row for each method. An interval is two columns, `_low` and `_high`, and empty columns are left out."""
        import pandas

        def flat(row: Row) -> Row:
            intervals = {key.removesuffix("interval"): ends for key, ends in row.items() if key.endswith("_interval")}
            ends = {
                key + end: pair[side] for key, pair in intervals.items() for side, end in enumerate(["low", "high"])
            }
            return {key: value for key, value in row.items() if not key.endswith("_interval")} | ends

        return pandas.DataFrame(map(flat, self.rows), index=list(self)).dropna(axis="columns", how="all")

    def to_latex(self) -> str:
        """One compact `tabular`, which needs the package booktabs."""
        if self._latex is None:
            raise InputError("there is no table yet; call `run.judge()` first")
        return self._latex

    def figure(self) -> Figure:
        """Each method's distance from the posterior, and its spread."""
        if self._figure is None:
            raise InputError("there is no figure without judged methods and a posterior that passed its checks")
        return self._figure

    def lines(self) -> list[list[str]]:
        """The headings, and then each row as text."""
        columns = [[heading, *map(cell, self.rows)] for heading, cell in COLUMNS.items()]
        filled = [column for column in columns if set(column[1:]) - {"", "–"}] or columns[:1]
        return [list(line) for line in zip(*filled, strict=True)]

    def __repr__(self) -> str:
        return as_text(self.lines())

    def _repr_html_(self) -> str:
        return as_html(self.lines())


def scoreboard(runs: Iterable[Any], path: StrPath | None = None) -> Scoreboard:
    """The mean and standard error of each method's scores over `runs` or their folders, which are splits of one table.

    With a `path`, the table, its figure and a report are also kept in that folder.
    """
    folders = [str(Path(getattr(run, "path", run)).absolute()) for run in runs]
    if not folders:
        raise InputError("there are no runs to average over")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(path or scratch).absolute()
        return Scoreboard(call("scoreboard", str(out), *folders), out)
