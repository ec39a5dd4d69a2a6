"""Converts a call's data and settings to the command's arguments."""

import csv
import hashlib
import io
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _classes
from ._command import InputError
from ._data import Data
from ._labels import classes_of, task_for
from ._modules import shape_of
from ._tables import Table

StrPath = str | os.PathLike[str]

# What error messages call the table of each setting.
ALIASES = {"data.source": "X and y", "data.test": "the test set"}


@dataclass(frozen=True)
class Request:
    folder: Path
    flags: list[str]
    tables: dict[Path, str]
    """The text of each file that the flags name and that Python must write."""
    aliases: dict[Path, str]
    classes: str | None
    """The labels' type and values as JSON, for `_classes`, if the labels are arrays."""


def format_setting(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        line = io.StringIO()
        csv.writer(line).writerow(value)
        return "[" + line.getvalue().removesuffix("\r\n") + "]"
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={format_setting(value)}" for key, value in settings.items()]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def settings_of(data: Data, like: Any, task: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that tell this problem from others on the same table, and those that follow from them.

    The second kind is stated all the same, so that the command neither guesses nor keeps what the folder had.
    """
    found: dict[str, Any] = {"data.header": True, "data.delimiter": "comma"}
    implied: dict[str, Any] = {}
    has_one_label = len(data.labels.columns) == 1
    if has_one_label:
        implied["data.label"] = data.label_setting()
    else:
        found["data.label"] = data.label_setting()
    if classes := classes_of(data.labels, task):
        found["data.classes"] = classes
    if categorical := data.categorical():
        found["data.categorical"] = categorical
        implied["data.na_is_category"] = categorical
    if like is not None:
        shape = shape_of(like, data.width())
        found |= {"network.hidden": shape.hidden, "network.activation": shape.activation, "network.bias": shape.bias}
        implied["data.task"] = task_for(shape.outputs, data.labels, task)
        if has_one_label and shape.outputs == 2:
            found["network.logits"] = 2
        else:
            implied["network.logits"] = 1
    return found, {key: value for key, value in implied.items() if value is not None}


def prepare(
    X: Any,
    y: Any,
    test: Any,
    like: Any,
    named: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
    path: StrPath | None,
) -> Request:
    """Checks a call and builds its request, without writing anything. `named` settings that are None are ignored."""
    stated = {key: value for key, value in named.items() if value is not None} | dict(settings or {})
    config = stated.pop("config", None)
    found: dict[str, Any] = {}
    implied: dict[str, Any] = {}
    tables: dict[str, str] = {}
    training = None
    if isinstance(X, str | os.PathLike):
        if y is not None:
            found["data.label"] = y
        found["data.source"] = os.fspath(X)
    elif (X is None) != (y is None):
        raise InputError("give the features as X and the labels as y")
    elif X is not None:
        training = Data.from_tables(Table.from_array_like(X, "X"), Table.from_array_like(y, "y"), stated)
        tables["data.source"] = training.text(training.header())
        found, implied = settings_of(training, like, stated.get("data.task"))
    if like is not None and training is None:
        raise InputError("`like` needs the data as arrays; otherwise give `hidden` and `settings`")

    if isinstance(test, tuple | list):
        held_out = Data.from_test_pair(test, training, stated)
        tables["data.test"] = held_out.text((training or held_out).header())
    elif isinstance(test, str | os.PathLike | numbers.Real):
        found["data.test"] = test
    elif test is not None:
        raise InputError(f"`test` must be a share of the rows, a path or a pair (X, y), not a {type(test).__name__}")

    flags = ([f"--config={config}"] if config else []) + as_flags(found | stated)
    folder = Path(path or f"runs/{digest(repr([flags, tables]))}").absolute()
    # A table's file is named by a hash of its contents, so it never replaces a different table of the run.
    files = {key: folder / ".tables" / f"{digest(table)}.csv" for key, table in tables.items()}
    return Request(
        folder,
        flags=as_flags(implied) + flags + as_flags(files),
        tables={file: tables[key] for key, file in files.items()},
        aliases={file: ALIASES[key] for key, file in files.items()},
        classes=_classes.describe_labels(training.labels) if training else None,
    )
