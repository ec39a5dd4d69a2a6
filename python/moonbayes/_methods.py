"""What a method has produced, as the file that `moonbayes judge` reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from ._command import InputError
from ._modules import is_module, trace
from ._tables import array

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Predictions:
    """Class probabilities, or a regression's outputs without their noise, at every row of `Run.test_points`.

    The axes are (draw, point, output), (chain, draw, point, output) or, for a single output, (draw, point).
    """

    values: Any


@dataclass(frozen=True)
class Weights:
    """Networks whose tensors need explaining. `layers` goes from input to output, and all else is left out.

    A layer is a prefix, such as "fc1" for `fc1.weight` and `fc1.bias`. Or it names `w` and `b` in `x @ w + b`,
    such as ("w1", "b1"), with None for no bias.
    """

    networks: Any
    layers: Sequence[str | tuple[str, str | None]]

    def chosen(self, tensors: Tensors) -> Tensors:
        found: Tensors = {}
        for depth, layer in enumerate(self.layers):
            if isinstance(layer, str):
                names = {
                    part: f"{layer}.{part}" for part in ("weight", "kernel", "bias") if f"{layer}.{part}" in tensors
                }
            else:
                names = {part: name for part, name in zip(("kernel", "bias"), layer, strict=True) if name is not None}
            if not names or any(name not in tensors for name in names.values()):
                raise InputError(f"there is no layer {layer!r} among {', '.join(tensors)}")
            found |= {f"{2 * depth}.{part}": tensors[name] for part, name in names.items()}
        return found


def flattened(tree: Mapping[Any, Any], prefix: str = "") -> Tensors:
    flat: Tensors = {}
    for name, value in tree.items():
        flat |= (
            flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": array(value)}
        )
    return flat


def stacked(members: list[Tensors]) -> Tensors:
    shapes = [{name: tensor.shape for name, tensor in member.items()} for member in members]
    if not members:
        raise InputError("the list of networks is empty")
    if other := next((index for index, shape in enumerate(shapes) if shape != shapes[0]), None):
        raise InputError(f"network {other} has other tensors than the first: {shapes[other]}, not {shapes[0]}")
    return {name: np.stack([member[name] for member in members]) for name in members[0]}


def unpacked(method: Any, points: NDArray[Any]) -> tuple[Tensors, dict[str, str]]:
    """The file's tensors and its metadata. Modules are run at the `points`, which are the first rows of data.csv."""
    if isinstance(method, Predictions):
        values = array(method.values).astype(np.float64)
        return {"predictions": values[..., None] if values.ndim == 2 else values}, {}
    if isinstance(method, Weights):
        return method.chosen(unpacked(method.networks, points)[0]), {}
    if isinstance(method, Mapping):
        return flattened(method), {}
    members = list(method) if isinstance(method, Sequence) or type(method).__name__ == "ModuleList" else [method]
    if all(isinstance(member, Mapping) for member in members):
        return stacked([flattened(member) for member in members]), {}
    if not all(map(is_module, members)):
        raise InputError(
            f"cannot judge a {type(method).__name__}: give modules, state dicts, a dict of arrays, a file's path, "
            "or Predictions(array)"
        )
    traces = [trace(member, points) for member in members]
    if len(activations := {one.activation for one in traces}) > 1:
        raise InputError(f"the modules have different activations: {', '.join(sorted(activations))}")
    return stacked([one.tensors | {"moonbayes_outputs": one.outputs} for one in traces]), {
        "activation": activations.pop()
    }


def files(method: Any, points: NDArray[Any], scratch: Path) -> list[str]:
    """The method's own files, or else `scratch` with the method written to it."""
    listed = method if isinstance(method, list | tuple) and method else [method]
    if all(isinstance(one, str | os.PathLike) for one in listed):
        return [os.path.abspath(one) for one in listed]
    tensors, metadata = unpacked(method, points)
    # safetensors writes an array's memory as it lies.
    save_file({name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}, scratch, metadata)
    return [str(scratch)]
