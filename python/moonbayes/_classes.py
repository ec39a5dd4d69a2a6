"""Gives predicted classes the type that the user's labels had, since the command knows a class only by its text."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._csv import cell
from ._labels import MAX_CLASSES
from ._tables import Table, missing

FILE = ".tables/classes.json"


def describe_labels(labels: Table) -> str | None:
    """The labels' type and different values as JSON, if they could be classes and JSON can hold them."""
    values, *others = labels.columns.values()
    distinct = list(dict.fromkeys(values[~missing(values)].tolist()))
    if others or len(distinct) > MAX_CLASSES:
        return None
    plain = [
        cell(one) if isinstance(one, bytes) else one.item() if isinstance(one, np.generic) else one for one in distinct
    ]
    if not all(isinstance(one, str | int | float) for one in plain):
        return None
    return json.dumps({"dtype": values.dtype.str, "values": plain})


def number(text: str) -> int | float | None:
    """The finite number that Python prints as exactly this text, or None."""
    for kind in (int, float):
        with suppress(ValueError):
            if str(kind(text)) == text and np.isfinite(float(text)):
                return kind(text)
    return None


def restore_label_type(folder: Path, classes: list[str], predicted: list[str]) -> NDArray[Any]:
    """The `predicted` classes in the labels' type. A file's classes are numbers if all are written as numbers."""
    values: list[Any] = [number(name) for name in classes]
    if None in values:
        values = list(classes)
    dtype = None
    with suppress(FileNotFoundError, KeyError):
        given = json.loads((folder / FILE).read_bytes())
        by_text = {cell(value).strip(): value for value in given["values"]}
        by_number = {value: value for value in given["values"]}
        values = [by_text[name] if name in by_text else by_number[number(name)] for name in classes]
        dtype = np.dtype(given["dtype"])
    if dtype is not None and dtype.kind == "S":
        values = [value.encode() for value in values]
    if dtype is not None and dtype.kind in "OSU":
        dtype = np.dtype(object) if len({type(value) for value in values}) > 1 else None
    # A point at which the networks overflow has no class.
    known = dict(zip(classes, values, strict=True)) | {"": "" if isinstance(values[0], str) else None}
    found = [known[name] for name in predicted]
    return np.array(found, dtype=object if None in found else dtype)
