"""The ranking of a run's methods."""

import sys
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

Row = dict[str, Any]

# Plain text may go to a console or a file that is not UTF-8, as on Windows.
IN_ASCII = {"λ(n)": "lambda(n)", "nβ": "nbeta", "±": "+/-", "–": "-"}


def shown(value: float | None, interval: list[float | None] | None = None, digits: str = ".2f") -> str:
    if value is None:
        return "–"
    ends = f" [{shown(interval[0])}, {shown(interval[1])}]" if interval and interval[0] is not None else ""
    return f"{value:{digits}}{ends}"


def printable(cell: str) -> str:
    """Our own symbols in ASCII, and escapes for any letter of a name that standard output cannot encode."""
    for symbol, spelling in IN_ASCII.items():
        cell = cell.replace(symbol, spelling)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return cell.encode(encoding, "backslashreplace").decode(encoding)


def as_text(lines: list[list[str]]) -> str:
    lines = [[printable(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_html(lines: list[list[str]]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    return f"<table>{row('th', lines[0])}{''.join(row('td', line) for line in lines[1:])}</table>"


class Scoreboard(Mapping[str, Row]):
    """Each method's row of `summary.json` under its name, nearest first. `pandas.DataFrame(board.rows)` is a frame."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    def __getitem__(self, name: str) -> Row:
        return {row["name"]: row for row in self.rows}[name]

    def __iter__(self) -> Iterator[str]:
        return (row["name"] for row in self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def lines(self) -> list[list[str]]:
        """The headings, and then each row as text."""
        headings = (
            "method,rank,posterior?,distance,how it errs,spread ratio,predictive TV,log loss,matched nβ,R-hat,ESS"
        )

        def line(row: Row) -> list[str]:
            return [
                row["name"],
                "–".join(map(str, dict.fromkeys(row["rank"] or []))),
                row["answer"],
                shown(row["distance"], row["distance_interval"]),
                row["finding"],
                shown(row["spread_ratio"]),
                *(shown(row[key], digits=".3f") for key in ("predictive_tv", "log_loss")),
                shown(row["matched_nbeta"], digits=".0f"),
                shown(row["rhat"]),
                shown(row["ess"], digits=".0f"),
            ]

        return [headings.split(","), *map(line, self.rows)]

    def __repr__(self) -> str:
        return as_text(self.lines())

    def _repr_html_(self) -> str:
        return as_html(self.lines())
