"""PyTorch modules, as `like` and as methods."""

import copy

import numpy as np
import pytest
from problem import X, Y

import moonbayes

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
prune = pytest.importorskip("torch.nn.utils.prune")

pytestmark = [
    pytest.mark.filterwarnings("ignore::moonbayes.MoonbayesWarning"),
    pytest.mark.filterwarnings("ignore:.*weight_norm.*:FutureWarning"),
]
LABELS = X[:, 0] > 0


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Keeper(nn.Module):
    """Keeps what passes through it, as code that inspects activations does."""

    def forward(self, x):
        self.last, self.history = x, [{"x": x}]
        return x


def mlp(*between, before=(), after=(), outputs=1):
    return nn.Sequential(*before, nn.Linear(2, 3), *between, nn.Linear(3, outputs), *after)


def loss_of(net):
    outputs = net.eval()(torch.tensor(X).float())[:, 0]
    return functional.binary_cross_entropy_with_logits(outputs, torch.tensor(LABELS).float()).item()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def run(sample):
    return sample(X, LABELS, like=mlp(nn.ReLU(inplace=True)))


def test_a_module_gives_its_order_and_activation_and_is_held_to_its_own_outputs(sample):
    class Net(nn.Module):
        def __init__(self, activation=torch.tanh, skip=0.0):
            super().__init__()
            self.z, self.b, self.a, self.first = (nn.Linear(*shape) for shape in [(3, 2), (3, 3), (3, 3), (2, 3)])
            self.dropout, self.activation, self.skip = nn.Dropout(), activation, skip

        def forward(self, x):
            for layer in (self.first, self.b, self.a):
                x = self.dropout(self.activation(layer(x)))
            return self.z(x) + self.skip

    nets = [Net() for _ in range(5)]
    run = sample(torch.tensor(X), LABELS, like=nets[0])
    board = run.judge(
        five=nets, one=nets[0], dicts=moonbayes.Weights([n.state_dict() for n in nets], ["first", "b", "a", "z"])
    )
    assert nets[0].training and board["five"]["distance"] == board["dicts"]["distance"]
    own = functional.cross_entropy(nets[0].eval()(torch.tensor(X).float()), torch.tensor(LABELS).long())
    assert abs(board["one"]["mean_loss"] - own.item()) < 1e-5
    with pytest.raises(moonbayes.InputError, match="2-3-3-3-2 relu with biases, and the run's are 2-3-3-3-2 tanh"):
        run.judge(other=Net(nn.ReLU()))
    with pytest.raises(moonbayes.InputError, match="It computes something else"):
        run.judge(other=Net(skip=0.1))


@pytest.mark.parametrize(
    ("net", "cause"),
    [
        (mlp(nn.LeakyReLU()), r"after Linear layer 1 of 2 \(leaky_relu\)"),
        (mlp(nn.SiLU()), "silu"),
        (mlp(nn.ReLU6()), "hardtanh"),
        (mlp(nn.LayerNorm(3), nn.ReLU()), "layer_norm"),
        (mlp(nn.BatchNorm1d(3, affine=False), nn.ReLU()), "batch_norm"),
        (mlp(nn.PReLU(init=0.0)), "prelu"),
        (mlp(nn.Tanh(), after=[nn.Tanh()]), r"after Linear layer 2 of 2 \(tanh\)"),
        (mlp(nn.ReLU(), before=[nn.ReLU()]), "before its first Linear layer"),
        (mlp(nn.ReLU(), nn.Linear(3, 3)), "It computes something else"),
        (mlp(nn.ReLU(), nn.Linear(3, 3), nn.Tanh()), "It computes something else"),
        (mlp(Apply(lambda x: x + x.relu())), "add"),
        (mlp(nn.ReLU(), Apply(functional.dropout)), "dropout"),
        (mlp(nn.ReLU(), nn.Linear(3, 3, bias=False), nn.ReLU()), "only some layers"),
        (mlp(nn.ReLU(), outputs=3), "3 outputs, and y has 2 different values"),
        (nn.Linear(5, 1), "cannot take the run's 2 features"),
        ("mlp", "must be a PyTorch module"),
    ],
)
def test_like_must_be_a_plain_mlp_even_if_its_weights_hide_that_it_is_not(net, cause):
    for parameter in net.parameters() if isinstance(net, nn.Module) else []:
        nn.init.zeros_(parameter)
    with pytest.raises(moonbayes.InputError, match=cause):
        moonbayes.posterior(X, LABELS, like=net)


def test_like_has_as_many_outputs_as_the_labels_need(sample):
    counts = np.arange(60) % 5
    for labels, outputs in [(counts, 1), (counts, 2), (Y, 2), (np.column_stack([Y, Y]), 1)]:
        with pytest.raises(moonbayes.InputError, match=f"`like` has {outputs} outputs"):
            moonbayes.posterior(X, labels, like=mlp(nn.ReLU(), outputs=outputs))
    for labels, outputs, task in [(counts, 1, "regression"), (Y, 1, None), (counts * 7, 5, None)]:
        run = sample(X, labels, like=nn.LazyLinear(outputs, bias=False), task=task)
        shapes = {name: stack.shape[2:] for name, stack in run.draws().items()}
        assert shapes == {"0.weight": (outputs, 2)} | ({"noise": ()} if outputs == 1 else {})


class InTraining(Apply):
    def forward(self, x):
        return self.function(x) if self.training else x


@pytest.mark.parametrize(
    "noise",
    [
        nn.Dropout(),
        nn.Dropout(1e-9),
        nn.AlphaDropout(),
        InTraining(functional.dropout),
        InTraining(lambda x: x + 0.1 * torch.randn_like(x)),
        InTraining(lambda x: x * np.random.default_rng().uniform()),
        Apply(functional.dropout),
    ],
)
def test_a_random_module_that_is_listed_again_points_to_predictions(run, noise):
    net = mlp(nn.ReLU(), noise)
    for method in ([net] * 50, [net, copy.deepcopy(net)], [mlp(nn.ReLU()), net, net]):
        with pytest.raises(moonbayes.InputError, match="Predictions"):
            run.judge(dropout=method)
    assert net.training


def test_a_module_that_is_not_random_may_be_listed_again(run):
    nets = {
        "off": mlp(nn.ReLU(), nn.Dropout()).eval(),
        "zero": mlp(nn.ReLU(), nn.Dropout(0.0)),
        "spectral": nn.Sequential(nn.utils.spectral_norm(nn.Linear(2, 3)), nn.ReLU(), nn.Linear(3, 1)),
    }
    board = run.judge({name: [net] * 3 for name, net in nets.items()})
    assert all(board[name]["mean_loss"] == pytest.approx(loss_of(net), rel=1e-4) for name, net in nets.items())


def test_reparametrized_layers_and_kept_tensors_give_the_weights_in_use(run, sample):
    changes = {
        "weight_norm": nn.utils.weight_norm,
        "new weight_norm": nn.utils.parametrizations.weight_norm,
        "spectral_norm": nn.utils.parametrizations.spectral_norm,
        "orthogonal": nn.utils.parametrizations.orthogonal,
        "bounded": lambda layer: nn.utils.parametrize.register_parametrization(layer, "weight", nn.Tanh()),
        "pruned": lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        "kept": lambda layer: nn.Sequential(layer, Keeper()),
    }
    nets = {
        name: nn.Sequential(change(nn.Linear(2, 3)), nn.ReLU(), nn.Linear(3, 1)) for name, change in changes.items()
    }
    losses = {name: loss_of(net) for name, net in nets.items()}
    board = run.judge(nets)
    assert {name: board[name]["mean_loss"] for name in nets} == pytest.approx(losses, abs=1e-5)
    for name, net in nets.items():
        assert sample(X, LABELS, like=net).summary["parameters"] == 13 and loss_of(net) == losses[name]
