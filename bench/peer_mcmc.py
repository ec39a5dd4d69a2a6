"""NumPyro's NUTS and BlackJAX's unadjusted MCLMC on a run's own posterior. A regression's noise is learned.

Each writes its draws chain after chain, and returns how many chains there are.
"""

from collections.abc import Callable
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries.optimizers import adam
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS
from safetensors.numpy import load_file, save_file

from peer import Job, mean_loss, outputs, run_job, table

CHAINS = 4
DRAWS = 256
NUTS_WARM_UP = 200
ADAM_STEPS = 500
# On a GPU the chains run together.
CHAINS_ON_GPU = 512
DRAWS_ON_GPU = 32


def posterior(job: Job) -> tuple[Callable[[Any], Any], Callable[[Any], dict[str, Any]], int]:
    """The log density of a vector of parameters, the function that names those, and their number."""
    x, y = table(job)
    layers = {name: jnp.zeros(stack.shape[1:]) for name, stack in load_file(job["like"]).items() if name != "noise"}
    zeros, named = ravel_pytree(layers)

    def log_density(vector: Any) -> Any:
        loss = mean_loss(outputs(named(vector), x, jnp), y, job["is_regression"], jnp)
        # Integrating out the noise leaves a power of the loss.
        return -len(y) * (jnp.log(loss) / 2 if job["is_regression"] else loss) - vector @ vector / 2

    return log_density, named, len(zeros)


def save(chains: Any, named: Callable[[Any], dict[str, Any]], job: Job) -> list[float]:
    draws = jnp.array(np.concatenate(chains))
    save_file({name: np.array(stack) for name, stack in jax.vmap(named)(draws).items()}, job["out"])
    return [len(chains)]


def nuts(job: Job) -> Callable[[], Any]:
    log_density, named, size = posterior(job)
    kernel = NUTS(potential_fn=lambda vector: -log_density(vector))
    # NumPyro's own start.
    starts = np.random.default_rng(0).uniform(-2, 2, (CHAINS, size))
    states = [kernel.init(jax.random.key(chain), NUTS_WARM_UP, jnp.array(start)) for chain, start in enumerate(starts)]
    advance = jax.jit(lambda state: kernel.sample(state, (), {}))
    jax.block_until_ready(advance(advance(states[0])))

    def chain(state: Any) -> list[Any]:
        states = [state := jax.block_until_ready(advance(state)) for _ in range(NUTS_WARM_UP + job["nuts_draws"])]
        return [one.z for one in states[NUTS_WARM_UP:]]

    return lambda: save([chain(state) for state in states], named, job)


def mclmc(job: Job) -> Callable[[], Any]:
    """Each chain starts where Adam ends, and is tuned for as many steps as it then samples."""
    log_density, named, size = posterior(job)
    begin, update, current = adam(0.01)
    draws = DRAWS_ON_GPU if job.get("on_gpu") else DRAWS

    def chain(key: Any) -> Any:
        start_key, momentum_key, tuning_key, sampling_key = jax.random.split(key, 4)

        def descend(step: Any, optimizer: Any) -> Any:
            return update(step, -jax.grad(log_density)(current(optimizer)), optimizer)

        fitted = jax.lax.fori_loop(0, ADAM_STEPS, descend, begin(0.3 * jax.random.normal(start_key, (size,))))
        state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
            mclmc_kernel=blackjax.mcmc.mclmc.build_kernel(integrator=blackjax.mcmc.integrators.isokinetic_mclachlan),
            logdensity_fn=log_density,
            num_steps=draws * job["spacing"],
            state=blackjax.mcmc.mclmc.init(current(fitted), log_density, momentum_key),
            rng_key=tuning_key,
            frac_tune1=0.8,
            frac_tune2=0.1,
            frac_tune3=0.1,
            diagonal_preconditioning=False,
        )
        sampler = blackjax.mclmc(log_density, L=tuned.L, step_size=tuned.step_size)

        def draw(state: Any, keys: Any) -> tuple[Any, Any]:
            state, _ = jax.lax.scan(lambda state, key: (sampler.step(key, state)[0], None), state, keys)
            return state, state.position

        return jax.lax.scan(draw, state, jax.random.split(sampling_key, (draws, job["spacing"])))[1]

    if job.get("on_gpu"):
        keys = jax.random.split(jax.random.key(0), CHAINS_ON_GPU)
        together = jax.jit(jax.vmap(chain)).lower(keys).compile()
        return lambda: save(np.asarray(together(keys)), named, job)
    compiled = jax.jit(chain).lower(jax.random.key(0)).compile()
    return lambda: save([compiled(jax.random.key(index)) for index in range(CHAINS)], named, job)


def leapfrog(job: Job) -> Callable[[], Any]:
    """Only the leapfrog's steps, for a batch of networks. It returns how many gradients it took."""
    log_density, _, size = posterior(job)

    def step(_: Any, state: Any) -> Any:
        momentum = state[1] + 1e-4 * jax.grad(log_density)(state[0])
        return state[0] + 1e-4 * momentum, momentum

    def trajectory(start: Any) -> Any:
        return jax.lax.fori_loop(0, job["steps"], step, (start, start))[0]

    starts = 0.3 * jax.random.normal(jax.random.key(0), (job["batch"], size))
    together = jax.jit(jax.vmap(trajectory))
    together(starts).block_until_ready()
    return lambda: [len(together(starts).block_until_ready()) * job["steps"]]


if __name__ == "__main__":
    run_job({"nuts": nuts, "mclmc": mclmc, "leapfrog": leapfrog})
