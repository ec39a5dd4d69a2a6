"""Writes arviz.json, pytorch.json, activations.json and regressions.json: what the tests take from those tools."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import arviz
import numpy as np
import torch
from safetensors.torch import load_file

HERE = Path(__file__).parent
RNG = np.random.default_rng(0)


def autoregressive(chains: int, draws: int, memory: float) -> np.ndarray:
    values = RNG.normal(size=(chains, draws))
    for draw in range(1, draws):
        values[:, draw] += memory * values[:, draw - 1]
    return values.round(3)


def convergence_cases() -> list[dict[str, Any]]:
    arrays = [
        autoregressive(4, 100, 0.7),
        autoregressive(3, 61, -0.5),
        autoregressive(4, 50, 0.2) + np.arange(4)[:, None],
        autoregressive(2, 80, 0.0) * np.array([[1], [8]]),
        (autoregressive(4, 100, 0.9) > 1).astype(float),
    ]
    return [
        {"chains": a.tolist(), "r_hat": float(arviz.rhat(a)), "ess_bulk": float(arviz.ess(a, method="bulk"))}
        for a in arrays
    ]


def optimiser_cases() -> dict[str, Any]:
    start, gradients = RNG.normal(size=3).round(3).tolist(), RNG.normal(size=(6, 3)).round(3).tolist()
    cases = []
    for name, momentum in [("sgd", 0.0), ("sgd", 0.9), ("adam", 0.0)]:
        for decay in [0.0, 0.05]:
            weights = torch.tensor(start, requires_grad=True)
            optimiser = (
                torch.optim.Adam([weights], lr=0.1, weight_decay=decay)
                if name == "adam"
                else torch.optim.SGD([weights], lr=0.1, momentum=momentum, weight_decay=decay)
            )
            for gradient in gradients:
                weights.grad = torch.tensor(gradient)
                optimiser.step()
            cases.append({"optimizer": name, "momentum": momentum, "weight_decay": decay, "end": weights.tolist()})
    return {"start": start, "gradients": gradients, "optimisers": cases}


def schedule_cases() -> list[dict[str, Any]]:
    """Seven epochs of one full batch on tiny.csv, with the scheduler stepped after each."""
    nn, schedulers, cases = torch.nn, torch.optim.lr_scheduler, []
    table = torch.tensor(np.loadtxt(HERE / "tiny.csv", delimiter=",", skiprows=1))
    for schedule in ["cosine", "linear"]:
        for name, momentum in [("sgd", 0.0), ("sgd", 0.9), ("adam", 0.0)]:
            torch.manual_seed(0)
            network = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1)).double()
            start = nn.utils.parameters_to_vector(network.parameters()).tolist()
            optimiser = (
                torch.optim.Adam(network.parameters(), lr=0.1)
                if name == "adam"
                else torch.optim.SGD(network.parameters(), lr=0.1, momentum=momentum)
            )
            scheduler = (
                schedulers.CosineAnnealingLR(optimiser, T_max=7)
                if schedule == "cosine"
                else schedulers.LinearLR(optimiser, start_factor=1, end_factor=0, total_iters=7)
            )
            rates = []
            for _ in range(7):
                rates.append(scheduler.get_last_lr()[0])
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(network(table[:, :2]), table[:, 2:]).backward()
                optimiser.step()
                scheduler.step()
            end = nn.utils.parameters_to_vector(network.parameters()).tolist()
            settings = {"schedule": schedule, "optimizer": name, "momentum": momentum}
            cases.append(settings | {"rates": rates, "start": start, "end": end})
    return cases


def gradient_noise() -> dict[str, float]:
    """The covariance of the second reference network's per-point gradients."""
    nn = torch.nn
    network = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1))
    network.load_state_dict({name: stack[1] for name, stack in load_file(HERE / "networks.safetensors").items()})
    rows = []
    for point in torch.tensor(np.loadtxt(HERE / "moons.csv", delimiter=",", skiprows=1), dtype=torch.float32):
        loss = nn.functional.binary_cross_entropy_with_logits(network(point[:2]), point[2:])
        rows.append(torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(network.parameters()))]))
    covariance = torch.cov(torch.stack(rows).double().T, correction=0)
    trace = float(covariance.trace())
    return {"noise_trace": trace, "participation_ratio": trace**2 / float((covariance**2).sum())}


def activation_cases() -> list[dict[str, Any]]:
    """2-5-4 networks on tiny.csv, whose points take the labels 0, 1, 2, … in turn."""
    nn, cases = torch.nn, []
    x = torch.tensor(np.loadtxt(HERE / "tiny.csv", delimiter=",", skiprows=1)[:, :2])
    torch.manual_seed(0)
    for name, activation in [("relu", nn.ReLU), ("tanh", nn.Tanh), ("gelu", nn.GELU)]:
        for classes in [16 if name == "relu" else 2, 3]:
            head = nn.Linear(4, 1 if classes == 2 else classes)
            network = nn.Sequential(nn.Linear(2, 5), activation(), nn.Linear(5, 4), activation(), head).double()
            weights = torch.randn(sum(part.numel() for part in network.parameters())).double().round(decimals=3)
            nn.utils.vector_to_parameters(weights, network.parameters())
            logits, labels = network(x), torch.arange(len(x)) % classes
            loss = nn.functional.cross_entropy(nn.functional.pad(logits, (int(classes == 2), 0)), labels)
            gradient = nn.utils.parameters_to_vector(torch.autograd.grad(loss, list(network.parameters())))
            found = {"weights": weights.tolist(), "loss": loss.item(), "gradient": gradient.round(decimals=8).tolist()}
            cases.append({"activation": name, "classes": classes} | found)
    return cases


def regression_cases() -> list[dict[str, Any]]:
    """Networks on tiny.csv, whose point i has the targets sin(i), sin(i + 1), …. Our loss is k/2 of `MSELoss`."""
    nn, cases = torch.nn, []
    x = torch.tensor(np.loadtxt(HERE / "tiny.csv", delimiter=",", skiprows=1)[:, :2])
    torch.manual_seed(0)
    kinds = [("relu", nn.ReLU, [5, 4]), ("tanh", nn.Tanh, [5]), ("linear", nn.Identity, [3, 2]), ("relu", nn.ReLU, [])]
    for name, activation, hidden in kinds:
        for outputs in [1, 5]:
            widths = [2, *hidden, outputs]
            steps = [step for pair in pairwise(widths) for step in (nn.Linear(*pair), activation())]
            network = nn.Sequential(*steps[:-1]).double()
            weights = torch.randn(sum(part.numel() for part in network.parameters())).double().round(decimals=3)
            nn.utils.vector_to_parameters(weights, network.parameters())
            targets = (torch.arange(len(x))[:, None] + torch.arange(outputs)).double().sin()
            loss = nn.functional.mse_loss(network(x), targets) * outputs / 2
            gradient = nn.utils.parameters_to_vector(torch.autograd.grad(loss, list(network.parameters())))
            found = {"weights": weights.tolist(), "loss": loss.item(), "gradient": gradient.round(decimals=8).tolist()}
            cases.append({"activation": name, "hidden": hidden, "outputs": outputs} | found)
    return cases


if __name__ == "__main__":
    (HERE / "arviz.json").write_text(json.dumps(convergence_cases()) + "\n")
    (HERE / "pytorch.json").write_text(json.dumps(optimiser_cases() | gradient_noise()) + "\n")
    (HERE / "schedules.json").write_text(json.dumps(schedule_cases()) + "\n")
    (HERE / "activations.json").write_text(json.dumps(activation_cases()) + "\n")
    (HERE / "regressions.json").write_text(json.dumps(regression_cases()) + "\n")
