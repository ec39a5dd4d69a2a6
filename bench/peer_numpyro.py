"""NumPyro's NUTS on a run's own posterior."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS
from safetensors.numpy import load_file, save_file

from peer import Job, mean_loss, outputs, run_job, table

CHAINS = 4
WARM_UP = 200
DRAWS = 256


def nuts(job: Job) -> Callable[[], Any]:
    """Writes the draws chain after chain, and returns how many chains there are. A regression's noise is learned."""
    x, y = table(job)
    layers = {name: stack.shape[1:] for name, stack in load_file(job["like"]).items() if name != "noise"}
    shapes = layers | ({"log_noise": ()} if job["is_regression"] else {})

    def energy(state: dict[str, Any]) -> Any:
        net = {name: state[name] for name in layers}
        log_noise = state.get("log_noise", 0.0)
        loss = mean_loss(outputs(net, x, jnp), y, job["is_regression"], jnp)
        return len(y) * (loss * jnp.exp(-2 * log_noise) + log_noise) + sum(jnp.sum(w**2) for w in net.values()) / 2

    kernel = NUTS(potential_fn=energy)
    rng = np.random.default_rng(0)
    # NumPyro's own start.
    starts = [{name: jnp.array(rng.uniform(-2, 2, shape)) for name, shape in shapes.items()} for _ in range(CHAINS)]
    states = [kernel.init(jax.random.key(chain), WARM_UP, start) for chain, start in enumerate(starts)]
    advance = jax.jit(lambda state: kernel.sample(state, (), {}))
    jax.block_until_ready(advance(advance(states[0])))

    def chain(state: Any, length: int) -> list[Any]:
        return [state := jax.block_until_ready(advance(state)) for _ in range(length)]

    def work() -> list[float]:
        draws = [one.z for state in states for one in chain(state, WARM_UP + DRAWS)[WARM_UP:]]
        save_file({name: np.array([draw[name] for draw in draws]) for name in layers}, job["out"])
        return [CHAINS]

    return work


if __name__ == "__main__":
    run_job({"nuts": nuts})
