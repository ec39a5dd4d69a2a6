"""A small regression that the tests share, and settings that sample it quickly."""

import numpy as np

SMALL = {"smc.particles": 32, "smc.replicates": 2}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = X @ [0.8, -0.5] + 0.4 * RNG.normal(size=60)
