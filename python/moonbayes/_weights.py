"""Networks that come as arrays in nested dicts, lists and tuples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import numeric
from ._command import InputError

Tensors = dict[str, NDArray[Any]]

# What PyTorch, Flax, Keras and Haiku call a layer's weight and its bias.
SPELLINGS = [("weight", "bias"), ("kernel", "bias"), ("kernel:0", "bias:0"), ("w", "b")]


def branches(tree: Any) -> dict[str, Any]:
    """What a dict, a list or a tuple contains, by key or by position. Anything else has no branches."""
    if hasattr(tree, "_asdict"):
        tree = tree._asdict()
    if isinstance(tree, Mapping):
        return {str(key): value for key, value in tree.items()}
    return {str(place): item for place, item in enumerate(tree)} if isinstance(tree, list | tuple) else {}


def regular_shape(tree: Any) -> tuple[int, ...] | None:
    """The shape of an array, or of nested lists that make one, such as a list of one tensor's draws."""
    if tree is None or isinstance(tree, str | bytes | Mapping) or hasattr(tree, "_asdict"):
        return None
    if not isinstance(tree, list | tuple):
        return tuple(getattr(tree, "shape", ()))
    shapes = set(map(regular_shape, tree))
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(tree), *inner)


def leaves(tree: Any, path: str = "") -> dict[str, Any]:
    """Each array under its path, as in `layers.0.w`. Text and None are left out."""
    if regular_shape(tree) is not None:
        return {path: tree}
    found: dict[str, Any] = {}
    for key, branch in branches(tree).items():
        found |= leaves(branch, f"{path}.{key}" if path else key)
    return found


def find(tree: Any, path: str) -> Any:
    """The value at the path, or None. A key may itself contain dots."""
    for key, branch in branches(tree).items():
        if key == path:
            return branch
        if path.startswith(f"{key}.") and (found := find(branch, path.removeprefix(f"{key}."))) is not None:
            return found
    return None


def flattened(tree: Any) -> Tensors:
    """The tree's arrays, for the command to find the layers among."""
    tensors = with_pairs_named({path: numeric(leaf, f"`{path}`") for path, leaf in leaves(tree).items()})
    known = {"predictions", *(part for spelling in SPELLINGS for part in spelling)}
    if known.isdisjoint(re.split("[./]", path)[-1] for path in tensors):
        raise InputError(
            f"the names ({', '.join(tensors)}) do not show what the layers are; name each w and b of `x @ w + b` "
            'from input to output, as in Weights(networks, [("w1", "b1"), ("w2", "b2")])'
        )
    return tensors


def with_pairs_named(tensors: Tensors) -> Tensors:
    """Renames layers that are pairs (w, b) or dicts of `w` and `b`, if the shapes show which way round w is."""
    pairs = {}
    for path in tensors:
        owner, _, part = path.rpartition(".")
        bias = {"0": f"{owner}.1", "w": f"{owner}.b"}.get(part)
        if bias in tensors and tensors[path].ndim == tensors[bias].ndim + 1 >= 2:
            pairs[owner] = (path, bias)
    shapes = [(tensors[w].shape, tensors[b].shape) for w, b in pairs.values()]
    for name, output_axis, input_axis in [("weight", -2, -1), ("kernel", -1, -2)]:
        if all(w[output_axis] == b[-1] for w, b in shapes) and any(w[input_axis] != b[-1] for w, b in shapes):
            names = {w: f"{owner}.{name}" for owner, (w, _) in pairs.items()}
            names |= {b: f"{owner}.bias" for owner, (_, b) in pairs.items()}
            return {names.get(path, path): tensor for path, tensor in tensors.items()}
    return tensors


@dataclass(frozen=True)
class Layer:
    """The `kernel` and the `bias` of `x @ kernel + bias`, after any leading axes."""

    kernel: NDArray[Any]
    bias: NDArray[Any] | None

    @classmethod
    def from_tree(cls, tree: Any, layer: str | Sequence[str | None]) -> "Layer":
        if isinstance(layer, str):
            for separator in "./":
                for weight, bias in SPELLINGS:
                    paths = [f"{layer}{separator}{weight}", f"{layer}{separator}{bias}"]
                    if find(tree, paths[0]) is not None:
                        found = cls.from_tree(tree, (paths[0], None if find(tree, paths[1]) is None else paths[1]))
                        is_transposed = weight == "weight" and found.kernel.ndim >= 2
                        return cls(found.kernel.swapaxes(-1, -2), found.bias) if is_transposed else found
        elif len(layer) == 2 and layer[0] and all(path is None or find(tree, path) is not None for path in layer):
            w = layer[0]
            b = layer[1]
            return cls(numeric(find(tree, w), f"`{w}`"), None if b is None else numeric(find(tree, b), f"`{b}`"))
        raise InputError(f"there is no layer {layer!r} among {', '.join(leaves(tree))}")

    def is_dot_product(self) -> bool:
        """Whether the shapes fit a vector of weights and a scalar bias, and do not fit a matrix."""
        shape = self.kernel.shape
        if self.bias is None:
            return len(shape) == 1
        return self.bias.shape == shape[:-1] and (len(shape) == 1 or shape[-1] != shape[-2])


@dataclass(frozen=True)
class Weights:
    """Networks whose layers you name. `layers` goes from input to output, and all other tensors are ignored.

    A layer is a prefix, such as "fc1" for `fc1.weight` and `fc1.bias` or "mlp/~/linear_0" for Haiku's. Or it names
    `w` and `b` in `x @ w + b`, such as ("w1", "b1"), with None for no bias. A layer with one output may have a vector
    for `w` and a scalar for `b`. Dots lead into nested dicts, lists and tuples, as in "layers.0.1".
    `noise` is a regression's standard deviation for each network, in the units that the network sees.
    """

    networks: Any
    layers: Sequence[str | tuple[str, str | None]]
    noise: Any = None

    def chosen(self, tree: Any) -> Tensors:
        """The layers of one of the `networks`, named as the command knows them."""
        layers = [Layer.from_tree(tree, layer) for layer in self.layers]
        if not layers:
            raise InputError("Weights names no layers")
        first = layers[0]
        leading = first.kernel.shape[: -1 if len(layers) == 1 and first.is_dot_product() else -2]
        found: Tensors = {}
        for depth, layer in enumerate(layers):
            kernel = layer.kernel[..., np.newaxis] if layer.kernel.ndim == len(leading) + 1 else layer.kernel
            if kernel.ndim < 2 or kernel.shape[:-2] != leading:
                raise InputError(
                    f"the weight of {self.layers[depth]!r} has the shape {layer.kernel.shape}, which is not a matrix "
                    f"after the leading axes {leading}"
                )
            found[f"{2 * depth}.kernel"] = kernel
            if layer.bias is not None:
                wanted = (*leading, kernel.shape[-1])
                if layer.bias.shape[: len(leading)] != leading or layer.bias.size != np.prod(wanted):
                    raise InputError(
                        f"the bias of {self.layers[depth]!r} has the shape {layer.bias.shape}, and its weight needs "
                        f"{wanted}: one bias for each output of `x @ w + b`"
                    )
                found[f"{2 * depth}.bias"] = layer.bias.reshape(wanted)
        return found
