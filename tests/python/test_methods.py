"""Methods that come as arrays."""

from collections import namedtuple

import numpy as np
import pytest
from problem import X, Y

import moonbayes
from moonbayes import Predictions, Weights

pytestmark = pytest.mark.filterwarnings("ignore::moonbayes.MoonbayesWarning")
RNG = np.random.default_rng(2)
# Five networks of the shape 2-3-1, as in `x @ w + b`.
W1, B1, W2, B2 = (RNG.normal(size=(5, *shape)) for shape in [(2, 3), (3,), (3, 1), (1,)])


@pytest.fixture(scope="module")
def run(sample):
    return sample(X, Y, hidden=[3])


def test_every_nesting_and_naming_gives_the_same_networks(run):
    haiku = {"mlp/~/linear_0": {"w": W1, "b": B1}, "mlp/~/linear_1": {"w": W2, "b": B2}}
    pair = namedtuple("Layer", "kernel bias")
    first, second = ("w1", "b1"), ("w2", "b2")
    methods = {
        "plain": {"0.kernel": W1, "0.bias": B1, "2.kernel": W2, "2.bias": B2},
        "list": {"layers": [{"kernel": W1, "bias": B1}, {"kernel": W2, "bias": B2}], "name": "mine", "rng": None},
        "w and b": {"layers": ({"w": W1, "b": B1}, {"w": W2, "b": B2})},
        "pairs": {"layers": [(W1, B1), (W2, B2)]},
        "transposed pairs": {"layers": [(W1.swapaxes(1, 2), B1), (W2.swapaxes(1, 2), B2)]},
        "named tuples": {"layers": [pair(W1, B1), pair(W2, B2)]},
        "lists of draws": {"0.kernel": list(W1), "0.bias": B1.tolist(), "2.kernel": tuple(W2), "2.bias": list(B2)},
        "haiku": Weights(haiku, list(haiku)),
        "paths": Weights({"w": [W1, W2], "b": [B1, B2]}, [("w.0", "b.0"), ("w.1", "b.1")]),
        "stax": Weights([(W1, B1), (), (W2, B2)], [("0.0", "0.1"), ("2.0", "2.1")]),
        "scalar bias": Weights({"w1": W1, "b1": B1, "w2": W2, "b2": B2[:, 0]}, [first, second]),
        "vector": Weights({"w1": W1, "b1": B1[:, None], "w2": W2[..., 0], "b2": B2[:, 0]}, [first, second]),
        "floats": Weights(
            [{"w1": W1[i], "b1": B1[i], "w2": W2[i], "b2": B2[i].item()} for i in range(5)], [first, second]
        ),
    }
    board = run.judge(methods)
    assert {name: board[name]["mean_loss"] for name in methods} == dict.fromkeys(methods, board["plain"]["mean_loss"])


def test_a_linear_model_may_be_a_vector_and_a_scalar(sample):
    w, b = W1[..., 0], B2[:, 0]
    board = sample(X, Y).judge(
        plain={"weight": w[:, None], "bias": b[:, None]}, dot=Weights({"w": w, "b": b}, [("w", "b")])
    )
    assert board["dot"]["mean_loss"] == board["plain"]["mean_loss"]


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (Predictions(np.ma.masked_less(np.eye(60), 1)), "masked"),
        (Predictions([np.zeros(60), np.zeros(59)]), "ragged"),
        (Predictions([["a"] * 60]), "must be numbers"),
        ({"0.kernel": np.ma.masked_less(W1, 0), "0.bias": B1, "2.kernel": W2, "2.bias": B2}, "`0.kernel` has masked"),
        (Weights({"w": np.ma.masked_less(W1, 0)}, [("w", None)]), "`w` has masked"),
        (Weights({"w": W1, "b": B2[:, 0]}, [("w", "b")]), "one bias for each output"),
        (Weights({"w": W1}, ["fc1"]), "there is no layer 'fc1' among w"),
        ({"weights": [W1, W2], "biases": [B1, B2]}, "weights.0, weights.1.* as in Weights"),
        ([], "empty"),
    ],
)
def test_a_method_that_cannot_be_read_is_refused_by_name(run, method, cause):
    with pytest.raises(moonbayes.InputError, match=f"^`mine`: .*{cause}"):
        run.judge(mine=method)


def test_predictions_may_be_in_the_labels_units(sample):
    prices = 500 + 100 * Y
    run = sample(X, prices, settings={"data.standardize": True})
    draws = run.draws()
    outputs = draws["0.weight"].reshape(-1, 2) @ run.test_points.T + draws["0.bias"].reshape(-1, 1)
    board = run.judge(seen=Predictions(outputs), own=Predictions(prices.mean() + prices.std() * outputs, units="label"))
    assert board["own"]["log_loss"] == pytest.approx(board["seen"]["log_loss"], abs=0.02)
    with pytest.raises(moonbayes.InputError, match="units must be"):
        Predictions(outputs, units="dollars")


def test_the_leading_axes_may_be_draw_and_chain(run):
    chains = np.cumsum(0.01 * RNG.normal(size=(4, 100, 60, 1)), axis=1) + Y[:, None]
    run.judge(usual=Predictions(chains))
    board = run.judge(swapped=Predictions(chains.swapaxes(0, 1)), axes="draw,chain")
    assert board["swapped"]["ess"] == board["usual"]["ess"]
