"""The CSV files that the command reads and writes."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._command import InputError


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:
        # pandas.NA is neither equal nor unequal to itself.
        return True


def cell(value: Any) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def as_categories(values: NDArray[Any]) -> NDArray[Any]:
    """Converts whole floats to integers. The command tells categories apart by their text, and 1.0 must equal 1."""
    if values.dtype.kind not in "fO":
        return values
    whole = [
        int(one) if isinstance(one, float | np.floating) and float(one).is_integer() else one for one in values.tolist()
    ]
    return np.array(whole, dtype=object)


def text(header: Sequence[str] | None, columns: Iterable[NDArray[Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    if header:
        writer.writerow(header)
    cells = [column.tolist() if column.dtype.kind in "iuf" else map(cell, column) for column in columns]
    writer.writerows(zip(*cells, strict=True))
    return out.getvalue()


def header(path: Path) -> list[str]:
    with path.open(newline="", encoding="utf-8") as file:
        return [unescaped(name) for name in next(csv.reader(file), [])]


def read(path: Path) -> list[tuple[str, list[str]]]:
    """Each column's name and cells."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    if len({len(row) for row in rows}) != 1:
        raise InputError(f"{path} is damaged: it is empty, or its rows differ in length")
    return [(name, cells) for name, *cells in zip(*rows, strict=True)]


def unescaped(text: str) -> str:
    """Removes the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def numbers(cells: list[str]) -> NDArray[np.float64]:
    return np.array([cell or "nan" for cell in cells], dtype=np.float64)
