"""What a method has produced, as the file that `moonbayes judge` reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from ._arrays import numeric
from ._command import InputError
from ._modules import is_module, trace_all
from ._weights import Tensors, Weights, flattened


@dataclass(frozen=True)
class Predictions:
    """Class probabilities, or a regression's outputs without their noise, at every row of `Run.test_points`.

    The axes are (draw, point, output), (chain, draw, point, output) or, for a single output, (draw, point).
    A regression's outputs are in the units that the network sees, as `Run.training_data` is, unless `units` is "label".
    `noise` is the method's own standard deviation, in the same units: one number, one for each draw, or one for each
    prediction. Without it the method is scored with the posterior's.
    """

    values: Any
    noise: Any = field(default=None, kw_only=True)
    units: Literal["network", "label"] = field(default="network", kw_only=True)

    def __post_init__(self) -> None:
        if self.units not in ("network", "label"):
            raise InputError(f'units must be "network" or "label", not {self.units!r}')


def members_of(networks: Any) -> list[Any] | None:
    """The networks as a list, given one module or a list of modules or state dicts. None for anything else."""
    if isinstance(networks, Sequence) or type(networks).__name__ == "ModuleList":
        is_list = all(isinstance(member, Mapping) or is_module(member) for member in networks)
        return list(networks) if is_list else None
    return [networks] if is_module(networks) else None


def stacked(members: list[Tensors]) -> Tensors:
    if not members:
        raise InputError("the list of networks is empty")
    shapes = [{name: tensor.shape for name, tensor in member.items()} for member in members]
    if other := next((index for index, shape in enumerate(shapes) if shape != shapes[0]), None):
        raise InputError(f"network {other} has other tensors than the first: {shapes[other]}, not {shapes[0]}")
    return {name: np.stack([member[name] for member in members]) for name in members[0]}


def floats(values: Any, what: str) -> NDArray[Any]:
    found = numeric(values, what)
    return found if found.dtype in (np.float32, np.float64) else found.astype(np.float64)


def noise_of(method: Predictions | Weights) -> Tensors:
    return {} if method.noise is None else {"noise": floats(method.noise, "the noise")}


def to_tensors(method: Any, points: NDArray[Any]) -> tuple[Tensors, dict[str, str]]:
    """The file's tensors and its metadata. Modules are run at the `points`, which are the first rows of data.csv."""
    if isinstance(method, Predictions):
        values = floats(method.values, "the array of predictions")
        return {"predictions": values[..., None] if values.ndim == 2 else values} | noise_of(method), {}
    if isinstance(method, Weights):
        if (members := members_of(method.networks)) is None:
            return method.chosen(method.networks) | noise_of(method), {}
        chosen = [method.chosen(one.state_dict() if is_module(one) else one) for one in members]
        return stacked(chosen) | noise_of(method), {}
    if isinstance(method, Mapping):
        return flattened(method), {}
    members = members_of(method)
    if members is not None and all(isinstance(member, Mapping) for member in members):
        return stacked([flattened(member) for member in members]), {}
    if members is None or not all(map(is_module, members)):
        raise InputError(
            f"cannot judge a {type(method).__name__}: give modules, state dicts, a dict of arrays, a file's path, "
            "Weights(networks, layers) or Predictions(array)"
        )
    traces = trace_all(members, points)
    if len(activations := {one.activation for one in traces}) > 1:
        raise InputError(f"the modules have different activations: {', '.join(sorted(activations))}")
    tensors = stacked([one.tensors | {"moonbayes_outputs": one.outputs} for one in traces])
    return tensors, {"activation": activations.pop()}


def files(method: Any, points: NDArray[Any], scratch: Path) -> list[str]:
    """The method's own files, or else `scratch` with the method written to it."""
    listed = method if isinstance(method, list | tuple) and method else [method]
    if all(isinstance(one, str | os.PathLike) for one in listed):
        return [os.path.abspath(one) for one in listed]
    tensors, metadata = to_tensors(method, points)
    # safetensors writes an array's memory as it is laid out, so the array must be contiguous.
    save_file({name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}, scratch, metadata)
    return [str(scratch)]
