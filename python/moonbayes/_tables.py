"""Arrays and data frames as the CSV that the command reads, and its CSV as arrays."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._command import InputError

Columns = list[tuple[str, NDArray[Any]]]


def array(values: Any) -> NDArray[Any]:
    """From NumPy, JAX, pandas or PyTorch, on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return np.asarray(values)


def columns(table: Any, stem: str) -> Columns:
    """A data frame's columns under their own names, or an array's as `stem`1, `stem`2, …"""
    if hasattr(table, "columns"):
        names = [name if isinstance(name, str) and name else f"{stem}{i + 1}" for i, name in enumerate(table.columns)]
        if len(set(names)) < len(names):
            raise InputError(f"the data frame repeats a column's name: {', '.join(names)}")
        return [(name, array(table[column])) for name, column in zip(names, table.columns, strict=True)]
    values = array(table)
    if values.ndim not in (1, 2) or values.size == 0:
        raise InputError(f"`{stem}` must have a row for each point and one or two axes, not the shape {values.shape}")
    if values.ndim == 1:
        name = getattr(table, "name", None)
        return [(name if isinstance(name, str) and name else stem, values)]
    return [(f"{stem}{i + 1}", column) for i, column in enumerate(values.T)]


def text(table: Columns, header: bool = True) -> str:
    if len({len(values) for _, values in table}) > 1:
        lengths = ", ".join(f"{name} {len(values)}" for name, values in (table[0], table[-1]))
        raise InputError(f"the features and the labels have different numbers of rows: {lengths}")
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([[name for name, _ in table]] if header else [])
    cells = [(values.astype(int) if values.dtype == bool else values).tolist() for _, values in table]
    writer.writerows(zip(*cells, strict=True))
    return out.getvalue()


def read(path: Path) -> list[tuple[str, list[str]]]:
    with path.open(newline="", encoding="utf-8") as file:
        return [(name, cells) for name, *cells in zip(*csv.reader(file), strict=True)]


def numbers(cells: list[str]) -> NDArray[np.float64]:
    return np.array([cell or "nan" for cell in cells], dtype=np.float64)
