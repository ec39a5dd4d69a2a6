"""A call's arrays as the tables that the command reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _csv
from ._command import InputError
from ._labels import align_rows, decode_one_hot
from ._tables import Table, feature_name, is_text, missing


class Points(tuple[NDArray[np.float32], NDArray[np.float32]]):
    """The pair of a run's features and labels, which also knows their names."""

    feature_names: list[str]
    label_names: list[str]

    @classmethod
    def from_columns(cls, names: list[str], values: NDArray[np.float32], features: int) -> "Points":
        points = cls((values[:, :features].copy(), values[:, features:].copy()))
        points.feature_names = names[:features]
        points.label_names = names[features:]
        return points

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(np.hstack(self), columns=self.feature_names + self.label_names)


@dataclass(frozen=True)
class Data:
    """Features and labels that have been paired and checked."""

    features: Table
    labels: Table
    used: list[str]
    """The names of the features that `data.drop` leaves."""
    coded: list[str]
    """The names of the features that a setting makes categorical."""

    @classmethod
    def from_tables(cls, features: Table, labels: Table, settings: Mapping[str, Any]) -> "Data":
        labels = align_rows(labels, features)
        names = features.feature_names()
        dropped = listed_in(settings.get("data.drop"), names)
        used = [name for name in names if name not in dropped]
        coded = [
            name for key in ("data.categorical", "data.na_is_category") for name in listed_in(settings.get(key), names)
        ]
        allow_missing = settings.get("data.missing") == "drop"
        features.check_features(used, allow_missing)
        labels.check_labels(allow_missing)
        return cls(features, decode_one_hot(labels, settings.get("data.task")), used, coded)

    @classmethod
    def from_test_pair(cls, pair: Any, training: "Data | None", settings: Mapping[str, Any]) -> "Data":
        """A test set from a pair (X, y). Its columns follow `training`, unless the training data is a file."""
        if len(pair) != 2:
            raise InputError(f"`test` must be a pair (X, y), not {len(pair)} items")
        features = Table.from_array_like(pair[0], "the test set's X")
        labels = Table.from_array_like(pair[1], "the test set's y")
        if training is None:
            return cls.from_tables(features, labels, settings)
        if len(training.labels.columns) > 1:
            labels = labels.arranged_as(training.labels)
            settings = {**settings, "data.task": "regression"}
        test = cls.from_tables(features.arranged_as(training.features), labels, settings)
        test = replace(test, coded=training.coded + training.categorical())
        if len(test.labels.columns) != len(training.labels.columns):
            raise InputError(f"the test set's y has {len(test.labels.columns)} columns, and y has one")
        return test

    def categorical(self) -> list[str]:
        """The features whose type says that they are categorical. The command finds those that are plain text."""
        return [name for name in map(feature_name, self.features.categorical) if name in self.used]

    def width(self) -> int:
        """The number of features that the network sees, with one for each category."""
        is_complete = ~np.any(
            [missing(values) for values in (*self._used().values(), *self.labels.columns.values())], 0
        )
        encoded = [name for name, values in self._used().items() if name in self.categorical() or is_text(values)]
        return len(self.used) + sum(len(set(self._used()[name][is_complete].tolist())) - 1 for name in encoded)

    def _used(self) -> dict[str, NDArray[Any]]:
        named = zip(self.features.feature_names(), self.features.columns.values(), strict=True)
        return {name: values for name, values in named if name in self.used}

    def header(self) -> list[str]:
        return self.features.feature_names() + self.labels.label_names()

    def text(self, header: list[str]) -> str:
        features = cells_of(self.features, self.features.feature_names(), self.coded + self.categorical())
        return _csv.text(header, [*features, *self.labels.columns.values()])

    def label_setting(self) -> str:
        """The value of `data.label`. It goes by number, since a feature may have the label's name."""
        header = self.header()
        numbers = []
        for place in range(len(self.features.columns), len(header)):
            number = str(place + 1)
            # The command looks for a name first, so the number must not be spelled as any name is.
            while number in map(str.strip, header):
                number = "0" + number
            numbers.append(number)
        return ",".join(numbers)


def listed_in(setting: Any, names: list[str]) -> list[str]:
    """The columns that a setting lists, by name or by number from 1."""
    words = setting if isinstance(setting, list | tuple) else str(setting or "").split(",")
    listed = {str(word).strip().lower() for word in words}
    numbers = listed - {name.lower() for name in names}
    return [name for place, name in enumerate(names, 1) if name.lower() in listed or str(place) in numbers]


def cells_of(table: Table, names: list[str], categorical: list[str]) -> list[NDArray[Any]]:
    """The table's columns, which have these `names`, ready to be written as CSV."""
    named = zip(names, table.columns.values(), strict=True)
    return [_csv.as_categories(values) if name in categorical else values for name, values in named]


def points_text(points: Table, features: list[str], columns: list[str]) -> tuple[str, bool]:
    """The CSV to predict at, and whether its columns match by position. `columns` are the sources of `features`."""
    names = points.feature_names()
    categorical = [name for name in columns if name not in features]
    if not points.goes_by_position(is_known=not set(names).isdisjoint([*features, *columns])):
        points.check_features([*features, *columns])
        return _csv.text(names, cells_of(points, names, categorical)), False
    if len(names) not in (len(features), len(columns)):
        raise InputError(f"X has {len(names)} columns, and the run has {len(features)} features: {', '.join(features)}")
    points.check_features(names)
    return _csv.text(None, cells_of(points, columns if len(names) == len(columns) else features, categorical)), True
