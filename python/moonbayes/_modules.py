"""Reads a PyTorch module as a plain MLP, by watching forward passes. Only copies of the module are run."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import array
from ._command import InputError

ACTIVATIONS = ("linear", "relu", "tanh", "gelu")
# The absolute and relative error that is put down to rounding, as in `moonbayes judge`.
TOLERANCE = 1e-3
PROBE_ROWS = 256
PLAIN = "a plain MLP is Linear layers with one of relu, tanh and gelu between them, and returns one tensor"


@dataclass
class Segment:
    """What a module did before its first Linear layer, between two, or after its last."""

    start: Any
    end: Any = None
    functions: list[str] = field(default_factory=list)

    def agreement(self, activation: str) -> float:
        """The share of the segment's outputs that equal this activation of its inputs."""
        import torch

        expected = self.start if activation == "linear" else getattr(torch.nn.functional, activation)(self.start)
        if expected.numel() != self.end.numel():
            return 0.0
        close = torch.isclose(
            self.end.flatten().float(), expected.flatten().float(), TOLERANCE, TOLERANCE, equal_nan=True
        )
        return float(close.double().mean())


@dataclass
class ForwardPass:
    """One forward pass, which has one segment more than it has layers."""

    layers: list[dict[str, NDArray[Any]]]
    """Each Linear layer's weight and any bias, in the order in which they were used."""
    segments: list[Segment]

    def activation(self) -> str:
        """The activation that best explains the segments between the layers."""
        return max(ACTIVATIONS, key=lambda name: sum(segment.agreement(name) for segment in self.segments[1:-1]))

    def check(self, activation: str, advice: str) -> None:
        """Refuses a pass that did anything but apply its layers, with this activation between them."""
        last = len(self.layers)
        for depth, segment in enumerate(self.segments):
            if segment.agreement(activation if 0 < depth < last else "linear") < 1:
                place = f"after Linear layer {depth} of {last}" if depth else "before its first Linear layer"
                functions = f" ({', '.join(dict.fromkeys(segment.functions))})" if segment.functions else ""
                raise InputError(f"{PLAIN}. It computes something else {place}{functions}; {advice}")


def is_module(value: Any) -> bool:
    return hasattr(value, "state_dict") and hasattr(value, "forward")


def intercepting(handler: Callable[[Callable[..., Any], Any, Any], Any]) -> Any:
    """A context in which each of PyTorch's calls goes to `handler(function, args, kwargs)`."""
    import torch

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc,unused-ignore]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return handler(function, args, kwargs or {})

    return Mode()


def copy_of(module: Any) -> Any:
    import torch

    def copy_tensor(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        # PyTorch refuses to copy a tensor that was computed from parameters, as a pruned weight is.
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs)

    try:
        with intercepting(copy_tensor):
            module_copy = copy.deepcopy(module)
        return module_copy.cpu().float()
    except Exception as error:
        raise InputError(f"the module cannot be copied: {error}") from error


def forward(module_copy: Any, inputs: Any) -> Any:
    import torch

    try:
        with torch.no_grad():
            outputs = module_copy(inputs)
    except Exception as error:
        raise InputError(f"the module cannot take the run's {inputs.shape[1]} features: {error}") from error
    if not torch.is_tensor(outputs):
        raise InputError(f"{PLAIN}, not a {type(outputs).__name__}; judge any other by its Predictions")
    return outputs


def record_pass(
    module_copy: Any, points: NDArray[Any], substitute: Callable[[Any], Any] = lambda result: result
) -> ForwardPass:
    """Runs the module at the points. Each Linear layer's result goes through `substitute`."""
    import torch

    inputs = torch.tensor(points, dtype=torch.float32)
    # Values are cloned because an activation may work in place.
    recorded = ForwardPass([], [Segment(inputs.clone())])

    def record(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        name = getattr(function, "__name__", "").strip("_")
        if name == "linear":
            given = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
            parts = [part for part in ("weight", "bias") if given.get(part) is not None]
            recorded.layers.append({part: array(given[part], part).copy() for part in parts})
            recorded.segments[-1].end = given["input"].clone()
            result = substitute(result)
            recorded.segments.append(Segment(result.clone()))
        elif torch.is_tensor(result):
            recorded.segments[-1].functions.append(name)
        return result

    with intercepting(record):
        outputs = forward(module_copy, inputs)
    recorded.segments[-1].end = outputs
    if not recorded.layers:
        raise InputError(f"the module calls no Linear layer, and {PLAIN}; judge any other by its Predictions")
    return recorded


def probe(module_copy: Any, features: int) -> ForwardPass:
    """A pass in which the inputs and each layer's results are replaced by numbers of all sizes.

    It shows what lies between the layers whatever the weights are. A real pass may not: an untrained network's
    outputs are so small that a last tanh hardly changes them.
    """
    rng = np.random.default_rng(0)

    def scattered(shape: Sequence[int]) -> NDArray[np.float64]:
        return rng.normal(size=shape) * 10 ** rng.uniform(-1, 4, size=shape)

    return record_pass(
        module_copy, scattered((PROBE_ROWS, features)), lambda result: result.new_tensor(scattered(result.shape))
    )


@dataclass(frozen=True)
class Shape:
    hidden: list[int]
    outputs: int
    activation: str
    bias: bool


def shape_of(module: Any, features: int) -> Shape:
    """The architecture of `like`, which must be a plain MLP in evaluation mode for any values of its parameters."""
    import torch

    if not is_module(module):
        raise InputError(f"`like` must be a PyTorch module, not a {type(module).__name__}")
    module_copy = copy_of(module).eval()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        # A lazy module makes its parameters in its first pass.
        forward(module_copy, torch.zeros(2, features))
        # A BatchNorm, a temperature or a gate starts out as the identity, so move it from there.
        statistics = [buffer for name, buffer in module_copy.named_buffers() if "running_" in name]
        for tensor in [*module_copy.parameters(), *statistics]:
            tensor.copy_(torch.rand(tensor.shape) + 1.5)
        recorded = probe(module_copy, features)
    activation = recorded.activation()
    recorded.check(activation, "in place of `like` give `hidden`, and judge the module by its Predictions")
    has_bias = {"bias" in layer for layer in recorded.layers}
    if len(has_bias) > 1:
        raise InputError("only some layers of `like` have biases, and a run has them in all layers or in none")
    *hidden, outputs = (len(layer["weight"]) for layer in recorded.layers)
    return Shape(hidden, outputs, activation, has_bias.pop())


@dataclass(frozen=True)
class Trace:
    tensors: dict[str, NDArray[Any]]
    """Named as an `nn.Sequential` would name them."""
    activation: str
    outputs: NDArray[Any]
    """The module's own outputs, as (point, output). The command checks that it computes the same ones."""


def trace(module: Any, points: NDArray[Any]) -> Trace:
    """Extracts the network from the module in evaluation mode. It must be a plain MLP at these points."""
    module_copy = copy_of(module).eval()
    recorded = record_pass(module_copy, points)
    activation = probe(module_copy, points.shape[1]).activation()
    recorded.check(activation, "judge its Predictions instead")
    tensors = {f"{2 * depth}.{part}": layer[part] for depth, layer in enumerate(recorded.layers) for part in layer}
    return Trace(tensors, activation, array(recorded.segments[-1].end, "the module's output").reshape(len(points), -1))


def is_random(module: Any, points: NDArray[Any]) -> bool:
    """Whether the module draws random numbers, in the mode that it was left in."""
    import torch

    module_copy = copy_of(module)
    buffers = [buffer.clone() for buffer in module_copy.buffers()]
    with torch.random.fork_rng(devices=[]):
        state = torch.get_rng_state()
        first = forward(module_copy, torch.tensor(points))
        if not torch.equal(state, torch.get_rng_state()):
            return True
        # It may use another generator. Spectral normalization also changes from pass to pass, but through its buffers.
        for buffer, saved in zip(module_copy.buffers(), buffers, strict=False):
            buffer.copy_(saved)
        return not torch.allclose(first, forward(module_copy, torch.tensor(points)), equal_nan=True)


def trace_all(modules: Sequence[Any], points: NDArray[Any]) -> list[Trace]:
    """Traces each module as one network. A stochastic module that is repeated, as if to sample it, is refused."""
    traces = [trace(module, points) for module in modules]
    weights = [b"".join(tensor.tobytes() for tensor in one.tensors.values()) for one in traces]
    counts = Counter(weights)
    repeated = {id(module): module for module, own in zip(modules, weights, strict=True) if counts[own] > 1}
    if any(is_random(module, points) for module in repeated.values()):
        raise InputError(
            "the same network is listed more than once, and its forward pass is random, as with dropout in training "
            "mode. Its weights do not show that, so judge Predictions of its outputs at run.test_points"
        )
    return traces
