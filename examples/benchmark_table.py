"""A Bayesian deep learning paper's table for one regression, with the reference posterior as a row. Needs NumPyro."""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, init_to_uniform
from numpyro.infer.autoguide import AutoNormal

import moonbayes

STEPS = 4000
DROPOUT = 0.05


def shapes(inputs: int, width: int, outputs: int = 1) -> dict[str, tuple[int, ...]]:
    return {"0.weight": (width, inputs), "0.bias": (width,), "2.weight": (outputs, width), "2.bias": (outputs,)}


def forward(net: Any, x: Any, mask: Any = 1.0) -> Any:
    return (jax.nn.relu(x @ net["0.weight"].T + net["0.bias"]) * mask) @ net["2.weight"].T + net["2.bias"]


def bayesian(x: Any, y: Any, width: int) -> dict[str, Any]:
    """NUTS and mean-field inference, on the model that moonbayes samples. Each draw has its own `noise`."""

    def model() -> None:
        layers = shapes(x.shape[1], width).items()
        net = {name: numpyro.sample(name, dist.Normal().expand(shape).to_event()) for name, shape in layers}
        noise = numpyro.sample("noise", dist.LogUniform(0.001, 10))
        numpyro.sample("y", dist.Normal(forward(net, x), noise).to_event(), obs=y)

    nuts = MCMC(NUTS(model), num_warmup=200, num_samples=200, num_chains=4, chain_method="vectorized")
    nuts.progress_bar = False
    nuts.run(jax.random.key(0))
    guide = AutoNormal(model, init_loc_fn=init_to_uniform(radius=0.5), init_scale=0.01)
    svi = SVI(model, guide, numpyro.optim.Adam(0.003), Trace_ELBO())
    fit = svi.run(jax.random.key(1), 5 * STEPS, progress_bar=False)
    mean_field = guide.sample_posterior(jax.random.key(2), fit.params, sample_shape=(1000,))
    return {"NUTS": nuts.get_samples(group_by_chain=True), "mean-field": mean_field}


def trained(key: Any, layers: dict[str, tuple[int, ...]], log_likelihood: Any) -> Any:
    """Full-batch Adam on the log likelihood, with the prior N(0, 1) as weight decay."""
    keys = jax.random.split(key, STEPS)
    adam = numpyro.optim.Adam(0.01)
    start = {name: 0.3 * jax.random.normal(key, layers[name]) for name, key in zip(layers, keys, strict=False)}

    def energy(net: Any, key: Any) -> Any:
        return sum(jnp.sum(part**2) for part in net.values()) / 2 - log_likelihood(net, key).sum()

    def step(state: Any, key: Any) -> tuple[Any, None]:
        return adam.update(jax.grad(energy)(adam.get_params(state), key), state), None

    return adam.get_params(jax.lax.scan(step, adam.init(start), keys)[0])


def ensemble(x: Any, y: Any, test: Any, width: int) -> moonbayes.Predictions:
    """Five networks that each predict a mean and a noise (Lakshminarayanan et al.)."""

    def normal(net: Any, points: Any) -> Any:
        mean, raw = jnp.split(forward(net, points), 2, axis=1)
        return dist.Normal(mean, jax.nn.softplus(raw) + 0.001)

    def member(key: Any) -> tuple[Any, Any]:
        net = trained(key, shapes(x.shape[1], width, 2), lambda net, _: normal(net, x).log_prob(y))
        return normal(net, test).loc, normal(net, test).scale

    means, noises = jax.vmap(member)(jax.random.split(jax.random.key(3), 5))
    return moonbayes.Predictions(means, noise=noises)


def dropout(x: Any, y: Any, test: Any, width: int) -> moonbayes.Predictions:
    """MC dropout (Gal and Ghahramani), with one noise that is learned with the weights."""

    def normal(net: Any, key: Any, points: Any, rows: int) -> Any:
        mask = jax.random.bernoulli(key, 1 - DROPOUT, (rows, width)) / (1 - DROPOUT)
        return dist.Normal(forward(net, points, mask), jnp.exp(net["log_noise"]))

    layers = shapes(x.shape[1], width) | {"log_noise": ()}
    net = trained(jax.random.key(4), layers, lambda net, key: normal(net, key, x, len(x)).log_prob(y))
    means = jax.vmap(lambda key: normal(net, key, test, 1).loc)(jax.random.split(jax.random.key(5), 1000))
    return moonbayes.Predictions(means, noise=jnp.exp(net["log_noise"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a CSV file with the target last, or diabetes")
    parser.add_argument("--width", type=int, default=50, help="of the one hidden layer")
    parser.add_argument("--splits", type=int, default=5, help="each holds out a random tenth of the rows")
    arguments = parser.parse_args()
    table = arguments.table
    width = arguments.width
    folder = Path(f"runs/{Path(table).stem}-{width}")
    runs = []
    for split in range(arguments.splits):
        # The table needs the posterior's draws to pass their checks, but not its evidence to be precise.
        settings = {"data.seed": split, "data.task": "regression", "data.standardize": True, "smc.tolerance": 100}
        run = moonbayes.posterior(table, hidden=[width], test=0.1, settings=settings, path=folder / f"split{split}")
        (x, y) = run.training_data
        test = run.test_points
        methods = {"ensemble": ensemble(x, y, test, width), "MC dropout": dropout(x, y, test, width)}
        run.judge(methods | bayesian(x, y, width))
        runs.append(run)
    print(moonbayes.scoreboard(runs, path=folder / "table"))
    print(f"The LaTeX is in {folder}/table/tables/scoreboard.tex")
