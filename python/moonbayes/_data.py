"""A call's arrays as the tables that the command reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _csv
from ._command import InputError
from ._labels import decoded, paired
from ._tables import Table


@dataclass(frozen=True)
class Data:
    """Features and labels that have been paired and checked."""

    features: Table
    labels: Table
    used: list[str]
    """The names of the features that `data.drop` leaves."""

    @classmethod
    def of(cls, features: Table, labels: Table, settings: Mapping[str, Any]) -> "Data":
        labels = paired(labels, features)
        used = not_dropped(features.feature_names(), settings.get("data.drop"))
        features.check_features(used)
        labels.check_labels()
        return cls(features, decoded(labels, settings.get("data.task")), used)

    @classmethod
    def of_test(cls, pair: Any, training: "Data | None", settings: Mapping[str, Any]) -> "Data":
        """With the `training` set's columns, unless that is a file."""
        if len(pair) != 2:
            raise InputError(f"`test` must be a pair (X, y), not {len(pair)} items")
        features, labels = Table.of(pair[0], "the test set's X"), Table.of(pair[1], "the test set's y")
        if training is None:
            return cls.of(features, labels, settings)
        if len(training.labels.columns) > 1:
            labels = labels.arranged_as(training.labels)
            settings = {**settings, "data.task": "regression"}
        test = cls.of(features.arranged_as(training.features), labels, settings)
        if len(test.labels.columns) != len(training.labels.columns):
            raise InputError(f"the test set's y has {len(test.labels.columns)} columns, and y has one")
        return test

    def header(self) -> list[str]:
        return self.features.feature_names() + self.labels.label_names()

    def text(self, header: list[str]) -> str:
        return _csv.text(header, [*self.features.columns.values(), *self.labels.columns.values()])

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


def not_dropped(names: list[str], drop: Any) -> list[str]:
    """`drop` lists columns by name or by number from 1, as `data.drop` does."""
    words = drop if isinstance(drop, list | tuple) else str(drop or "").split(",")
    dropped = {str(word).strip().lower() for word in words}
    numbers = dropped - {name.lower() for name in names}
    return [name for place, name in enumerate(names, 1) if name.lower() not in dropped and str(place) not in numbers]


def points_text(points: Table, features: list[str]) -> tuple[str, bool]:
    """A table to predict at for a run with these `features`, and whether its columns go by position."""
    names = points.feature_names()
    if not points.goes_by_position(is_known=not set(names).isdisjoint(features)):
        points.check_features(features)
        return _csv.text(names, points.columns.values()), False
    if len(names) != len(features):
        raise InputError(f"X has {len(names)} columns, and the run has {len(features)} features: {', '.join(features)}")
    points.check_features(names)
    return _csv.text(None, points.columns.values()), True
