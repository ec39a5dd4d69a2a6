"""The reference against NumPyro's NUTS on a real table: the Wisconsin breast cancer data, with a 30-16-16-1 network.

Usage: python tests/nuts.py MOONBAYES
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from safetensors.numpy import save_file
from sklearn.datasets import load_breast_cancer

SHAPES = {"0": (16, 30), "2": (16, 16), "4": (1, 16)}


def moonbayes(*words):
    done = subprocess.run([sys.argv[1], "--json", "--quiet", *map(str, words)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def losses(net, x, y):
    for name in SHAPES:
        x = (x if name == "0" else jax.nn.relu(x)) @ net[f"{name}.weight"].T + net[f"{name}.bias"]
    return jax.nn.softplus(x[:, 0]) - y * x[:, 0]


def model(x, y):
    shapes = {f"{name}.weight": shape for name, shape in SHAPES.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in SHAPES.items()}
    net = {name: numpyro.sample(name, numpyro.distributions.Normal().expand(shape)) for name, shape in shapes.items()}
    numpyro.factor("fit", -numpyro.deterministic("loss", losses(net, x, y).mean()) * len(y))


def main(folder):
    table, run, chains = folder / "cancer.csv", folder / "run", folder / "nuts.safetensors"
    np.savetxt(table, np.column_stack(load_breast_cancer(return_X_y=True)), delimiter=",", fmt="%.10g")
    settings = ["--data", table, "--hidden", "16,16", "--set", "data.standardize=true", "--set", "data.test=0.2"]
    ours = moonbayes("sample", run, "--sampler", "smc", *settings)

    rows = jnp.array(np.loadtxt(run / "data.csv", delimiter=",", skiprows=1))
    nuts = MCMC(NUTS(model), num_warmup=200, num_samples=200, num_chains=4, progress_bar=False)
    nuts.run(jax.random.key(0), rows[:, :-1], rows[:, -1])
    draws = {name: np.asarray(values) for name, values in nuts.get_samples(group_by_chain=True).items()}
    loss = draws.pop("loss")
    error = loss.std() / np.sqrt(effective_sample_size(loss))
    save_file(draws, chains)
    moonbayes("import", run, chains)
    summary = moonbayes("compare", run)

    smc, answer, distance = ours["smc"], summary["answers"]["posterior"], summary["distance"]["posterior"]
    print(f"mean loss: SMC {smc['mean_loss']:.5f} ± {smc['mean_loss_se']:.5f}, NUTS {loss.mean():.5f} ± {error:.5f}")
    print(f"log Z {smc['log_evidence']:.2f} ± {smc['log_evidence_se']:.2f}", summary["chains"], answer["reason"])
    assert summary["reference"]["sound"]
    # Four replicates can agree by luck, but never more closely than 1,024 independent draws would.
    assert abs(smc["mean_loss"] - loss.mean()) < 4 * np.hypot(max(smc["mean_loss_se"], loss.std() / 32), error)
    assert answer["answer"] == "yes" and distance["value"] < 0.1


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
