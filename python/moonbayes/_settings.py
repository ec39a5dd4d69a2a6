"""A call's data and settings as the command's words."""

import csv
import hashlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _tables
from ._command import InputError
from ._modules import trace

StrPath = str | os.PathLike[str]


def spelled(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        return f"[{line.getvalue()}]"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def prepare(
    X: Any,
    y: Any,
    test: Any,
    like: Any,
    named: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
    path: StrPath | None,
) -> tuple[Path, list[str]]:
    """The run's folder, with any arrays written into it, and the flags. Of the `named` settings None is left out."""
    found: dict[str, Any] = {}
    tables: dict[str, str] = {}
    if isinstance(X, str | os.PathLike):
        if y is not None:
            found["data.label"] = y
        found["data.source"] = os.fspath(X)
    elif X is not None:
        if y is None:
            raise InputError("give the labels as y")
        features, labels = _tables.columns(X, "x"), _tables.columns(y, "y")
        tables["data.source"] = _tables.text(features + labels)
        found |= {"data.header": True, "data.delimiter": "comma"}
        if len(labels) > 1:
            found["data.label"] = ",".join(str(len(features) + i + 1) for i in range(len(labels)))
        elif all(isinstance(label, str) for label in labels[0][1]):
            # NumPy's order, which is the one that scikit-learn's encoders give.
            found["data.classes"] = np.unique(labels[0][1])
        if like is not None:
            traced = trace(like, np.zeros((2, len(features))))
            found |= traced.settings()
            if len(labels) == 1 and traced.outputs.shape[1] == 2:
                found["network.logits"] = 2
    if like is not None and not tables:
        raise InputError("`like` needs the data as arrays; otherwise give `hidden` and `settings`")
    if isinstance(test, tuple | list):
        tables["data.test"] = _tables.text(_tables.columns(test[0], "x") + _tables.columns(test[1], "y"))
    elif test is not None:
        found["data.test"] = test
    found |= {key: value for key, value in named.items() if value is not None} | dict(settings or {})
    config = found.pop("config", None)
    flags = [f"--config={config}"] * bool(config) + [f"--set={key}={spelled(value)}" for key, value in found.items()]

    folder = Path(path or f"runs/{digest(repr([flags, tables]))}").absolute()
    for key, table in tables.items():
        # A table is named by what it contains, so a call that is refused leaves the run's own as it was.
        file = folder / ".tables" / f"{digest(table)}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(table, encoding="utf-8")
        flags.append(f"--set={key}={file}")
    return folder, flags
