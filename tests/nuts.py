"""The reference against NumPyro's NUTS on the Wisconsin breast cancer table, and on a curve with a learned noise.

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


def cancer(folder):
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
    assert summary["reference"]["sound"] and summary["reference"]["basis"] == "mixing"
    # Four replicates can agree by luck, but never more closely than 1,024 independent draws would.
    assert abs(smc["mean_loss"] - loss.mean()) < 4 * np.hypot(max(smc["mean_loss_se"], loss.std() / 32), error)
    assert answer["answer"] == "yes" and distance["value"] < 0.1


def curve_model(x, y):
    shapes = {"0.weight": (4, 1), "0.bias": (4,), "2.weight": (1, 4), "2.bias": (1,)}
    net = {name: numpyro.sample(name, numpyro.distributions.Normal().expand(shape)) for name, shape in shapes.items()}
    noise = numpyro.sample("noise", numpyro.distributions.LogUniform(0.001 * y.std(), 10 * y.std()))
    numpyro.factor("fit", jax.scipy.stats.norm.logpdf(y, curve_outputs(net, x), noise).sum())


def curve_outputs(net, x):
    return (jnp.tanh(x @ net["0.weight"].T + net["0.bias"]) @ net["2.weight"].T + net["2.bias"])[:, 0]


def curve(folder):
    rng, run, chains = np.random.default_rng(0), folder / "curve", folder / "curve.safetensors"
    x = rng.normal(size=260)
    rows = np.column_stack([x, np.tanh(2 * x) - 0.5 * x + 0.2 * rng.normal(size=260)])
    train, test = rows[:60], rows[60:]
    for name, part in {"train": train, "test": test}.items():
        np.savetxt(folder / f"{name}.csv", part, delimiter=",", fmt="%.7g", header="x,y", comments="")
    nuts = MCMC(NUTS(curve_model, target_accept_prob=0.9), num_warmup=500, num_samples=1000, num_chains=4)
    nuts.progress_bar = False
    nuts.run(jax.random.key(0), train[:, :1], train[:, 1])
    draws = {name: np.asarray(values) for name, values in nuts.get_samples(group_by_chain=True).items()}
    save_file(draws, chains)
    settings = [f"--set=data.test={folder / 'test.csv'}", "--set=network.activation=tanh"]
    summary = moonbayes("judge", run, f"nuts={chains}", "--data", folder / "train.csv", *settings)
    row = next(row for row in summary["scoreboard"] if row["name"] == "nuts")

    def log_densities(net):
        return jax.scipy.stats.norm.logpdf(test[:, 1], curve_outputs(net, test[:, :1]), net["noise"])

    densities = np.exp(jax.vmap(log_densities)(nuts.get_samples()))
    noise, log_loss = draws["noise"], -np.log(densities.mean(0)).mean()
    ours = summary["criteria"]["noise"], moonbayes("compare", run)["predictive"]["smc"]["log_loss"]
    print(f"noise: SMC {ours[0]:.4f}, NUTS {np.median(noise):.4f}; log loss: SMC {ours[1]:.4f}, NUTS {log_loss:.4f}")
    assert row["rhat"] < 1.01 and row["answer"] == "yes", row
    # A median's error is 1.25 times a mean's, and the log loss has about that of the mean log density of a draw.
    share = np.sqrt(1 / row["ess"] + 1 / summary["smc"]["effective_draws"])
    assert abs(ours[0] - np.median(noise)) < 4 * 1.25 * noise.std() * share
    assert abs(ours[1] - log_loss) < 4 * np.log(densities).mean(1).std() * share


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    with tempfile.TemporaryDirectory() as scratch:
        curve(Path(scratch))
        cancer(Path(scratch))
