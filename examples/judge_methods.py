"""Judges five common methods against the posterior, on the moons and a regression. Needs NumPyro and PyTorch."""

from typing import Any

import jax
import numpyro
import numpyro.distributions as dist
import torch
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from torch import Tensor, nn

import moonbayes

NOISE = 0.3
PROBLEMS: dict[str, dict[str, Any]] = {"moons": {}, "sine": {"data.n": 64, "data.noise": NOISE}}


def numpyro_methods(x: Any, y: Any, is_regression: bool) -> dict[str, Any]:
    def model() -> None:
        hidden = x
        for name, shape in {"0": (8, x.shape[1]), "2": (8, 8), "4": (1, 8)}.items():
            weight = numpyro.sample(f"{name}.weight", dist.Normal().expand(shape).to_event())
            bias = numpyro.sample(f"{name}.bias", dist.Normal().expand(shape[:1]).to_event())
            output = hidden @ weight.T + bias
            hidden = jax.nn.relu(output)
        likelihood = dist.Normal(output, NOISE) if is_regression else dist.Bernoulli(logits=output)
        numpyro.sample("y", likelihood.to_event(), obs=y)

    nuts = MCMC(NUTS(model), num_warmup=300, num_samples=400, num_chains=4, progress_bar=False)
    nuts.run(jax.random.key(0))
    guide = AutoNormal(model, init_loc_fn=numpyro.infer.init_to_uniform(radius=0.5))
    fit = SVI(model, guide, numpyro.optim.Adam(0.003), Trace_ELBO()).run(jax.random.key(1), 20_000, progress_bar=False)
    mean_field = guide.sample_posterior(jax.random.key(2), fit.params, sample_shape=(1000,))
    return {"NUTS": nuts.get_samples(group_by_chain=True), "mean-field": mean_field}


def torch_methods(x: Tensor, y: Tensor, test: Tensor, is_regression: bool) -> dict[str, Any]:
    def energy(net: nn.Module) -> Tensor:
        """−log posterior, under the prior N(0, 1)."""
        if is_regression:
            misfit = (net(x) - y).square().sum() / (2 * NOISE**2)
        else:
            misfit = nn.functional.binary_cross_entropy_with_logits(net(x), y, reduction="sum")
        return torch.add(misfit, sum(part.square().sum() for part in net.parameters()) / 2)

    def trained(dropout: float = 0.0) -> nn.Module:
        hidden = [step for n in (x.shape[1], 8) for step in (nn.Linear(n, 8), nn.ReLU(), nn.Dropout(dropout))]
        net = nn.Sequential(*hidden, nn.Linear(8, 1))
        optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
        for _ in range(1500):
            optimizer.zero_grad()
            energy(net).backward()
            optimizer.step()
        return net

    def langevin(net: nn.Module, step: float = 5e-5) -> dict[str, Tensor]:
        draws = []
        for done in range(12_000):
            slopes = torch.autograd.grad(energy(net), list(net.parameters()))
            for part, slope in zip(net.parameters(), slopes, strict=True):
                part.data += -step / 2 * slope + step**0.5 * torch.randn_like(part)
            if done >= 2000 and done % 40 == 0:
                draws.append({name: part.clone() for name, part in net.state_dict().items()})
        return {name: torch.stack([draw[name] for draw in draws]) for name in draws[0]}

    torch.manual_seed(0)
    chains = [langevin(trained()) for _ in range(4)]
    dropped = trained(dropout=0.1)
    outputs = torch.stack([dropped(test) for _ in range(1000)])
    return {
        "ensemble": [trained() for _ in range(10)],
        "SGLD": {name: torch.stack([chain[name] for chain in chains]) for name in chains[0]},
        "MC dropout": moonbayes.Predictions(outputs if is_regression else outputs.sigmoid()),
    }


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    torch.set_num_threads(1)
    for source, settings in PROBLEMS.items():
        run = moonbayes.posterior(source, hidden=[8, 8], settings=settings, path=f"runs/judged-{source}")
        (x, y) = run.training_data
        is_regression = source == "sine"
        run.judge(numpyro_methods(x, y, is_regression))
        board = run.judge(torch_methods(torch.tensor(x), torch.tensor(y), torch.tensor(run.test_points), is_regression))
        print(source, board, sep="\n")
