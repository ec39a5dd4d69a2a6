"""An array, a Series or a data frame as columns, and the checks of their cells."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._arrays import array, numeric
from ._command import InputError
from ._csv import is_missing


@dataclass(frozen=True)
class Table:
    what: str
    """The table's name in error messages."""
    columns: dict[Hashable, NDArray[Any]]
    """Keyed by a frame's own keys, or else by 0, 1, …. A single column is keyed by its name, which may be None."""
    kind: Literal["frame", "matrix", "column"]
    index: Any = None
    """pandas's labels of the rows."""
    categories: list[Any] | None = None
    """The categories in order, if the table is one categorical column."""
    categorical: tuple[Hashable, ...] = ()
    """The keys of the columns whose type is categorical."""

    @classmethod
    def from_array_like(cls, given: Any, what: str) -> "Table":
        index = given.index if hasattr(given, "iloc") else None
        if hasattr(given, "columns"):
            keys = list(given.columns)
            if len(set(keys)) < len(keys):
                raise InputError(f"{what} repeats a column's name: {listed(keys)}")
            if not keys or len(given) == 0:
                raise InputError(f"{what} is empty")
            series = [given[key] if index is None else given.iloc[:, place] for place, key in enumerate(keys)]
            columns = {key: array(column, what) for key, column in zip(keys, series, strict=True)}
            categorical = tuple(key for key, column in zip(keys, series, strict=True) if is_categorical(column))
            return cls(what, columns, "frame", index, categories_of(series[0]) if len(keys) == 1 else None, categorical)
        values = array(given, what)
        if values.ndim not in (1, 2) or values.size == 0:
            raise InputError(f"{what} must have a row for each point and one or two axes, not the shape {values.shape}")
        if values.ndim == 1:
            return cls(what, {getattr(given, "name", None): values}, "column", index, categories_of(given))
        return cls(what, dict(enumerate(values.T)), "matrix")

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))

    def goes_by_position(self, is_known: bool) -> bool:
        """Whether columns match by position: for an array, or a frame with default keys that the run does not know."""
        return self.kind != "frame" or (not is_known and list(self.columns) == list(range(len(self.columns))))

    def arranged_as(self, model: "Table") -> "Table":
        """The columns that the `model` has, in its order."""
        keys = list(model.columns)
        if self.goes_by_position(is_known=any(key in self.columns for key in keys)):
            if len(self.columns) != len(keys):
                raise InputError(f"{self.what} has {len(self.columns)} columns, and {model.what} has {len(keys)}")
            return replace(self, columns=dict(zip(keys, self.columns.values(), strict=True)))
        if any(key not in self.columns for key in keys):
            raise InputError(
                f"{self.what} has the columns {listed(self.columns)}, and {model.what} has {listed(keys)}; "
                "name them alike, or give an array to take them in order"
            )
        return replace(self, columns={key: self.columns[key] for key in keys})

    def feature_names(self) -> list[str]:
        names = [feature_name(key) for key in self.columns]
        if len(set(names)) < len(names):
            raise InputError(f"two columns of {self.what} would have one name ({listed(names)}); rename one")
        return names

    def label_names(self) -> list[str]:
        unnamed = ["y"] if self.kind == "column" else [f"y{place + 1}" for place in range(len(self.columns))]
        return [key if isinstance(key, str) and key else name for key, name in zip(self.columns, unnamed, strict=True)]

    def check_features(self, used: Collection[str], allow_missing: bool = False) -> None:
        """The columns of these names must be finite numbers, or categories."""
        for key, name, values in zip(self.columns, self.feature_names(), self.columns.values(), strict=True):
            if name not in used:
                continue
            self.check_cells(name, values, allow_missing)
            if key not in self.categorical and not is_text(values):
                present = np.where(missing(values), 0, values.astype(object)) if values.dtype.kind in "OU" else values
                is_infinite = np.isinf(numeric(present, f"the column `{name}` of {self.what}"))
                self.refuse_any(is_infinite, name, "is not a finite number")

    def check_labels(self, allow_missing: bool) -> None:
        for name, values in zip(self.label_names(), self.columns.values(), strict=True):
            self.check_cells(name, values, allow_missing)

    def check_cells(self, name: str, values: NDArray[Any], allow_missing: bool) -> None:
        """Reports a bad cell by its row. The command would report a line of a file that the user never saw."""
        if values.dtype.kind in "OU":
            self.refuse_any([isinstance(cell, list | tuple | np.ndarray) for cell in values], name, "is a sequence")
        if not allow_missing:
            self.refuse_any(
                missing(values), name, "is missing", ' (in training, settings={"data.missing": "drop"} does that)'
            )
        if values.dtype.kind in "cmM":
            raise InputError(f"the column `{name}` of {self.what} is {values.dtype}; convert it to real numbers")

    def refuse_any(self, is_wrong: Sequence[bool] | NDArray[np.bool_], name: str, fault: str, hint: str = "") -> None:
        if np.any(is_wrong):
            row = np.argmax(is_wrong)
            raise InputError(
                f"{self.what}, row {row} from 0: the value of `{name}` {fault}; fix or remove the row{hint}"
            )


def listed(keys: Collection[Hashable]) -> str:
    return ", ".join(map(repr, keys))


def feature_name(key: Hashable) -> str:
    """Text that depends on the key alone, so that a column is found again wherever it stands."""
    if key is None:
        return "x"
    if isinstance(key, str) and key:
        return key
    if isinstance(key, int | np.integer) and key >= 0:
        return f"x{key + 1}"
    return f"column {key}".strip()


def categories_of(column: Any) -> list[Any] | None:
    """The categories of a pandas Categorical or a polars Enum, or None for any other column."""
    categories = getattr(getattr(column, "dtype", None), "categories", None)
    return list(categories.to_list()) if categories is not None and hasattr(categories, "to_list") else None


def is_categorical(column: Any) -> bool:
    return type(column.dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    return (
        np.array([is_missing(cell) for cell in values]) if values.dtype.kind in "OU" else np.asarray(values != values)
    )


def is_text(values: NDArray[Any]) -> bool:
    """Whether its cells are all strings, but for any that are missing, and not all numbers written out."""
    present = values[~missing(values)] if values.dtype.kind in "OU" else np.empty(0)
    if not all(isinstance(cell, str) for cell in present):
        return False
    try:
        present.astype(np.float64)
    except ValueError:
        return True
    return False
