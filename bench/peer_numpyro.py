"""NumPyro's NUTS on a run's own posterior."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS
from safetensors.numpy import load_file, save_file

from peer import Job, mean_loss, outputs, serve, table

CHAINS, WARM_UP, DRAWS = 4, 200, 256


def nuts(job: Job) -> Callable[[], Any]:
    """Writes the draws as (chain, draw, …), and returns the CPU time of the warm-up."""
    x, y = table(job)
    shapes = {name: stack.shape[1:] for name, stack in load_file(job["like"]).items()}

    def energy(net: dict[str, Any]) -> Any:
        misfit = job["nbeta"] * mean_loss(outputs(net, x, jnp), y, job["is_regression"], jnp)
        return misfit + sum(jnp.sum(part**2) for part in net.values()) / 2

    kernel, rng = NUTS(potential_fn=energy), np.random.default_rng(0)
    # NumPyro's own start.
    starts = [{name: jnp.array(rng.uniform(-2, 2, shape)) for name, shape in shapes.items()} for _ in range(CHAINS)]
    states = [kernel.init(jax.random.key(chain), WARM_UP, start) for chain, start in enumerate(starts)]
    advance = jax.jit(lambda state: kernel.sample(state, (), {}))
    jax.block_until_ready(advance(advance(states[0])))

    def chain(state: Any, length: int) -> list[Any]:
        return [state := jax.block_until_ready(advance(state)) for _ in range(length)]

    def work() -> list[float]:
        began = time.process_time()
        warm = [chain(state, WARM_UP)[-1] for state in states]
        warm_up = time.process_time() - began
        chains = [chain(state, DRAWS) for state in warm]
        save_file({name: np.array([[one.z[name] for one in own] for own in chains]) for name in shapes}, job["out"])
        return [warm_up]

    return work


if __name__ == "__main__":
    serve({"nuts": nuts})
