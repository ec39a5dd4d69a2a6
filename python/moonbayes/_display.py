"""Numbers and tables, as text and as HTML."""

import math
import sys
from html import escape

# Plain text may go to a console or a file that is not UTF-8, as on Windows.
IN_ASCII = {"λ(n)": "lambda(n)", "nβ": "nbeta", "±": "+/-", "–": "-"}


def format_number(value: float | None, interval: list[float | None] | None = None, digits: str = ".2f") -> str:
    if value is None:
        return "–"
    ends = (
        f" [{format_number(interval[0])}, {format_number(interval[1])}]" if interval and interval[0] is not None else ""
    )
    return f"{value:{digits}}{ends}"


def with_error(value: float | None, error: float | None) -> str:
    """Formats `value ± error`, with two significant digits of the error."""
    if value is None or not error:
        return format_number(value, digits=".3g")
    digits = f".{max(0, 1 - math.floor(math.log10(error)))}f"
    return f"{value:{digits}} ± {error:{digits}}"


def printable(cell: str) -> str:
    """Spells our own symbols in ASCII, and escapes any other character that standard output cannot encode."""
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
