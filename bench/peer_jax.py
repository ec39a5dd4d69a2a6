"""SGD, the LLC by SGLD and adaptive tempered SMC, in JAX and BlackJAX."""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from safetensors.numpy import load_file

from peer import Job, run_job, shuffles, starts, table

Layers = list[tuple[Any, Any]]


def loss(layers: Layers, x: Any, y: Any, activation: str = "relu") -> Array:
    for weights, biases in layers[:-1]:
        x = getattr(jax.nn, activation)(x @ weights + biases)
    logits = x @ layers[-1][0] + layers[-1][1]
    if logits.shape[1] > 1:
        return -jnp.sum(jax.nn.one_hot(y.astype(int), logits.shape[1]) * jax.nn.log_softmax(logits)) / len(y)
    return jnp.mean(jax.nn.softplus(logits[:, 0]) - y * logits[:, 0])


def sgd(job: Job) -> Callable[[], Any]:
    x, y = map(jnp.asarray, table(job))
    activation = job.get("activation", "relu")

    def step(layers: Layers, batch: Array) -> tuple[Layers, None]:
        gradients = jax.grad(loss)(layers, x[batch], y[batch], activation)
        return jax.tree.map(lambda w, g: w - 0.01 * g, layers, gradients), None

    epoch = jax.jit(jax.vmap(lambda layers, batches: jax.lax.scan(step, layers, batches)[0]))
    losses = jax.jit(jax.vmap(lambda layers: loss(layers, x, y, activation)))

    first = starts(job, job["seeds"])

    def work(job: Job = job) -> Array:
        layers = first
        for batches in shuffles(job, len(y)):
            layers = epoch(layers, batches)
        return losses(layers)

    work(job | {"epochs": 2}).block_until_ready()
    return work


def llc(job: Job) -> Callable[[], Any]:
    """The default estimate: 8 chains, batches of 32, 768 steps of burn-in, then the full loss every 16 of 2,304."""
    x, y = map(jnp.asarray, table(job))
    nbeta = len(y) / np.log(len(y))
    gamma = 30.0
    eps = 2e-4
    saved = load_file(job["weights"])
    stacked = [(saved[f"{i}.weight"].transpose(0, 2, 1), saved[f"{i}.bias"]) for i in (0, 2, 4)]
    unravel = ravel_pytree(jax.tree.map(lambda part: part[0], stacked))[1]
    centres = jax.vmap(lambda layers: ravel_pytree(layers)[0])(stacked)

    def chain(centre: Array, key: Array) -> Array:
        def step(w: Array, drawn: tuple[Array, Array]) -> tuple[Array, None]:
            batch, noise = drawn
            slope = jax.grad(lambda w: loss(unravel(w), x[batch], y[batch]))(w)
            return w - eps / 2 * (nbeta * slope + gamma * (w - centre)) + eps**0.5 * noise, None

        def stride(w: Array, key: Array) -> Array:
            for_batches, for_noise = jax.random.split(key)
            batches = (jax.random.uniform(for_batches, (16, 32)) * len(y)).astype(jnp.int32)
            return jax.lax.scan(step, w, (batches, jax.random.normal(for_noise, (16, len(w)))))[0]

        def draw(w: Array, key: Array) -> tuple[Array, Array]:
            w = stride(w, key)
            return w, loss(unravel(w), x, y)

        keys = jax.random.split(key, 48 + 144)
        w = jax.lax.scan(lambda w, key: (stride(w, key), None), centre, keys[:48])[0]
        return jnp.mean(nbeta * (jax.lax.scan(draw, w, keys[48:])[1] - loss(unravel(centre), x, y)))

    def estimate(solution: tuple[Array, Array]) -> Array:
        return jax.vmap(chain, (None, 0))(solution[0], jax.random.split(solution[1], 8)).mean()

    # A few solutions at a time stay in the cache.
    solutions = (centres, jax.random.split(jax.random.key(0), len(centres)))
    compiled = jax.jit(lambda every: jax.lax.map(estimate, every, batch_size=4)).lower(solutions).compile()
    return lambda: compiled(solutions)


def smc(job: Job) -> Callable[[], Any]:
    """256 particles keeping 90% a stage, with 3 moves of up to 48 steps. Returns each replicate's log Z."""
    x, y = map(jnp.asarray, table(job))
    flat, unravel = ravel_pytree([(w[0], b[0]) for w, b in starts(job, 1)])
    hmc = blackjax.hmc.build_kernel()

    def move(key: Array, state: Any, density: Any, step: Array) -> Any:
        for_jitter, key = jax.random.split(key)
        leapfrogs = jnp.clip(jnp.ceil(2 / step), 2, 48).astype(int)
        return hmc(key, state, density, 2 * step * jax.random.uniform(for_jitter), jnp.ones(len(flat)), leapfrogs)

    def sampler(step: Any) -> Any:
        return blackjax.adaptive_tempered_smc(
            lambda w: -0.5 * w @ w,
            lambda w: -len(y) * loss(unravel(w), x, y),
            move,
            blackjax.hmc.init,
            {"step": jnp.full(1, step)},
            blackjax.smc.resampling.systematic,
            0.9,
            num_mcmc_steps=3,
        )

    def stage(carried: tuple[Any, Array, Any, Any]) -> tuple[Any, Array, Any, Any]:
        state, key, step, log_z = carried
        key, now = jax.random.split(key)
        state, info = sampler(step).step(now, state)
        step *= jnp.exp(1.5 * (info.update_info.acceptance_rate.mean() - 0.65))
        return state, key, step, log_z + info.log_likelihood_increment

    def replicate(key: Array) -> Any:
        for_prior, key = jax.random.split(key)
        state = sampler(0.1).init(jax.random.normal(for_prior, (256, len(flat))))
        first = (state, key, len(flat) ** -0.25, 0.0)
        return jax.lax.while_loop(lambda carried: carried[0].tempering_param < 1, stage, first)[3]

    compiled = jax.jit(replicate).lower(jax.random.key(0)).compile()
    return lambda: [compiled(jax.random.key(index)) for index in range(job["replicates"])]


if __name__ == "__main__":
    run_job({"sgd": sgd, "llc": llc, "smc": smc})
