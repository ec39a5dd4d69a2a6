"""What a call's labels mean: which row each belongs to, and whether they are classes."""

from dataclasses import replace
from numbers import Number

import numpy as np

from ._command import InputError
from ._csv import cell
from ._tables import Table, missing

# The largest number of classes that the command accepts.
MAX_CLASSES = 32


def align_rows(labels: Table, features: Table) -> Table:
    """The labels in the order of the features' rows."""
    if labels.rows != features.rows:
        raise InputError(
            f"{features.what} and {labels.what} have different numbers of rows: {features.rows} and {labels.rows}"
        )
    own = labels.index
    wanted = features.index
    if own is None or wanted is None or own.equals(wanted):
        return labels
    # An index of 0, 1, 2, … may name the rows, or may be all that `reset_index` or a new Series left.
    counting = list(range(labels.rows))
    has_default = list(own) == counting or list(wanted) == counting
    if has_default and set(own).isdisjoint(wanted):
        return labels
    if not has_default and own.is_unique and set(own) == set(wanted):
        order = own.get_indexer(wanted)
        return replace(labels, columns={key: values[order] for key, values in labels.columns.items()}, index=wanted)
    raise InputError(
        f"{features.what} and {labels.what} have different indexes; give y.loc[X.index] to pair their rows by index, "
        "or y.to_numpy() to pair them by position"
    )


def decode_one_hot(labels: Table, task: str | None) -> Table:
    """One-hot rows as one column of classes, which are named after the columns. Other labels stay as they are."""
    if len(labels.columns) == 1 or task == "regression":
        return labels
    try:
        values = np.column_stack(list(labels.columns.values())).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{labels.what} has several columns, so they must be numbers") from None
    is_binary = np.isin(values, (0, 1)).all()
    is_distribution = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=1e-3)
    if is_binary and is_distribution:
        classes = list(labels.columns)
        chosen = np.fromiter(classes, dtype=object)[values.argmax(axis=1)]
        return Table(labels.what, {None: chosen}, "column", categories=classes)
    if is_binary or is_distribution:
        raise InputError(
            f"{labels.what} looks like {'sets' if is_binary else 'probabilities'} of classes, and a point must have "
            'exactly one; give that class, or task="regression" if the columns are targets'
        )
    return labels


def classes_of(labels: Table, task: str | None) -> list[str] | None:
    """The classes in order, if the labels' type shows that they are classes. A category with no row is left out."""
    if len(labels.columns) > 1 or task == "regression":
        return None
    [values] = labels.columns.values()
    values = values[~missing(values)]
    if labels.categories is not None:
        present = set(values.tolist())
        return [cell(category) for category in labels.categories if category in present]
    if values.dtype.kind in "OSU" and not all(isinstance(value, Number | np.bool_) for value in values):
        # NumPy's order, which is the one that scikit-learn's encoders give.
        return sorted(set(map(cell, values)))
    return None


def task_for(outputs: int, labels: Table, task: str | None) -> str | None:
    """The task for which a network has this number of `outputs` on these labels. None if either task would do."""
    if len(labels.columns) > 1 or task == "regression":
        if outputs != len(labels.columns):
            raise InputError(f"`like` has {outputs} outputs, and y has {len(labels.columns)} targets")
        return "regression"
    [values] = labels.columns.values()
    distinct = set(values[~missing(values)].tolist())
    if outputs == 1 and len(distinct) <= 2:
        return task
    if outputs == len(distinct):
        return "classification"
    are_measurements = classes_of(labels, task) is None and (
        len(distinct) > MAX_CLASSES or any(value % 1 for value in distinct)
    )
    if outputs == 1 and task is None and are_measurements:
        return "regression"
    advice = '; if y is a target, give task="regression"' if outputs == 1 else ""
    raise InputError(f"`like` has {outputs} outputs, and y has {len(distinct)} different values{advice}")
