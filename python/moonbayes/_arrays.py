"""Converts any array-like to a NumPy array. `what` is the value's name in error messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._command import InputError


def array(values: Any, what: str) -> NDArray[Any]:
    """Converts nested lists, or an array of NumPy, JAX, pandas, polars or PyTorch on any device."""
    if isinstance(values, list | tuple):
        return from_list(values, what)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{what} has masked values; fill them in or leave them out")
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return np.asarray(values)


def from_list(items: list[Any] | tuple[Any, ...], what: str) -> NDArray[Any]:
    """Converts item by item, since NumPy would drop the items' masks, and turn a NaN among strings into a string."""
    if all(isinstance(item, int | float) for item in items):
        return np.array(items)
    parts = [array(item, what) for item in items]
    for place, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InputError(f"{what} is ragged: item 0 has the shape {parts[0].shape}, and item {place} {part.shape}")
    if any(part.dtype.kind in "OSU" for part in parts):
        parts = [part.astype(object) for part in parts]
    return np.stack(parts)


def numeric(values: Any, what: str) -> NDArray[Any]:
    """An array of real numbers, in a type that safetensors can store."""
    found = array(values, what)
    if found.dtype.kind in "biuf":
        return found
    if found.dtype.kind in "cmM":
        raise InputError(f"{what} must be real numbers, not {found.dtype}")
    try:
        return found.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers: {error}") from None
