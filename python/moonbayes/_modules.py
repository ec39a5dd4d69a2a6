"""Reads a PyTorch module as a plain MLP, by watching one forward pass."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._command import InputError
from ._tables import array

ACTIVATIONS = {"relu", "tanh", "gelu"}


def is_module(value: Any) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "forward")


@dataclass
class Trace:
    tensors: dict[str, NDArray[Any]]
    """Named as an `nn.Sequential` would name them, in the order in which they were used."""
    activation: str
    outputs: NDArray[Any]
    """The module's own, as (point, output). The command holds its own against them."""

    def settings(self) -> dict[str, Any]:
        widths = [len(tensor) for name, tensor in self.tensors.items() if name.endswith("weight")]
        return {
            "network.hidden": widths[:-1],
            "network.activation": self.activation,
            "network.bias": "0.bias" in self.tensors,
        }


def trace(module: Any, points: NDArray[Any]) -> Trace:
    """The module itself is left as it is: a copy is run, in evaluation mode."""
    import torch

    tensors: dict[str, NDArray[Any]] = {}
    activations: set[str] = set()

    class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc,unused-ignore]
        layers = 0

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = getattr(function, "__name__", "").rstrip("_")
            if name == "linear":
                given = dict(zip(("input", "weight", "bias"), args, strict=False)) | (kwargs or {})
                parts = {part: given[part] for part in ("weight", "bias") if given.get(part) is not None}
                tensors.update({f"{2 * self.layers}.{part}": array(value) for part, value in parts.items()})
                self.layers += 1
            elif name in ACTIVATIONS:
                activations.add(name)
            return function(*args, **(kwargs or {}))

    twin = copy.deepcopy(module).eval().cpu().float()
    try:
        with torch.no_grad(), Watcher():
            outputs = twin(torch.tensor(points, dtype=torch.float32))
    except RuntimeError as error:
        raise InputError(f"the module cannot take the run's {points.shape[1]} features: {error}") from error
    if not tensors or len(activations) > 1 or not torch.is_tensor(outputs):
        raise InputError(
            "a module must be Linear layers with one of relu, tanh and gelu between them, and return one tensor; "
            "judge any other by its Predictions"
        )
    return Trace(tensors, activations.pop() if activations else "linear", np.reshape(array(outputs), (len(points), -1)))
