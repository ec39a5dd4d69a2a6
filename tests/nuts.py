"""The reference against NumPyro's NUTS on two real tables, and on a curve with a learned noise.

Usage: python tests/nuts.py MOONBAYES
"""

import gzip
import json
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from safetensors.numpy import save_file
from sklearn.datasets import load_breast_cancer


def moonbayes(*words):
    done = subprocess.run([sys.argv[1], "--json", "--quiet", *map(str, words)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def sample_network(widths):
    """Draws each parameter from N(0, 1), under the name that PyTorch gives it."""
    shapes = {}
    for layer, (inputs, outputs) in enumerate(pairwise(widths)):
        shapes |= {f"{2 * layer}.weight": (outputs, inputs), f"{2 * layer}.bias": (outputs,)}
    return {name: numpyro.sample(name, numpyro.distributions.Normal().expand(shape)) for name, shape in shapes.items()}


def outputs(net, x, activation):
    for layer in range(0, sum(name != "noise" for name in net), 2):
        x = (activation(x) if layer else x) @ net[f"{layer}.weight"].T + net[f"{layer}.bias"]
    return x[:, 0]


def mean_loss(net, x, y, is_regression):
    found = outputs(net, x, jax.nn.relu)
    return ((found - y) ** 2 / 2 if is_regression else jax.nn.softplus(found) - y * found).mean()


def relu_model(x, y, hidden, is_regression):
    loss = mean_loss(sample_network([x.shape[1], *hidden, 1]), x, y, is_regression)
    # Integrating out the noise leaves a power of the loss.
    numpyro.factor("fit", -len(y) * (jnp.log(loss) / 2 if is_regression else loss))


def real_table(run, table, hidden, task, draws_per_chain):
    """Draws that were accepted by mixing get a yes against NUTS, and have its mean loss."""
    settings = ["data.standardize=true", "data.test=0.2", f"data.task={task}", "smc.tolerance=1000"]
    flags = ["--data", table, "--hidden", ",".join(map(str, hidden)), *(f"--set={one}" for one in settings)]
    ours = moonbayes("sample", run, "--sampler", "smc", *flags)

    rows = jnp.array(np.loadtxt(run / "data.csv", delimiter=",", skiprows=1))
    # Chains that run side by side take more memory with every step.
    options = {"num_chains": 4, "chain_method": "sequential", "progress_bar": False}
    nuts = MCMC(NUTS(relu_model), num_warmup=200, num_samples=draws_per_chain, **options)
    x, y, is_regression = rows[:, :-1], rows[:, -1], task == "regression"
    nuts.run(jax.random.key(0), x, y, hidden, is_regression)
    draws = {name: np.asarray(values) for name, values in nuts.get_samples(group_by_chain=True).items()}
    loss = np.asarray(jax.lax.map(lambda net: mean_loss(net, x, y, is_regression), nuts.get_samples())).reshape(4, -1)
    error = loss.std() / np.sqrt(effective_sample_size(loss))
    chains = run.with_suffix(".safetensors")
    save_file(draws, chains)
    row = next(row for row in moonbayes("judge", run, f"nuts={chains}")["scoreboard"] if row["name"] == "nuts")

    smc = ours["smc"]
    print(f"mean loss: ours {smc['mean_loss']:.5f} ± {smc['mean_loss_se']:.5f}, NUTS {loss.mean():.5f} ± {error:.5f}")
    assert ours["reference"]["sound"] and ours["reference"]["basis"] == "mixing"
    # Four replicates can agree by luck, but never more closely than 1,024 independent draws would.
    assert abs(smc["mean_loss"] - loss.mean()) < 4 * np.hypot(max(smc["mean_loss_se"], loss.std() / 32), error)
    assert row["answer"] == "yes" and row["distance"] < 0.1, row


def cancer(folder):
    table = folder / "cancer.csv"
    np.savetxt(table, np.column_stack(load_breast_cancer(return_X_y=True)), delimiter=",", fmt="%.10g")
    real_table(folder / "cancer", table, (16, 16), "classification", 200)


def red_wine(folder):
    """The built-in `wine` has two classes, so the grades come from the file in linfa-datasets."""
    packages = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version=1", "--locked"]))["packages"]
    crate = next(Path(package["manifest_path"]).parent for package in packages if package["name"] == "linfa-datasets")
    table = folder / "red.csv"
    table.write_bytes(gzip.decompress((crate / "data/winequality-red.csv.gz").read_bytes()))
    real_table(folder / "red", table, (50,), "regression", 2000)


def curve_model(x, y):
    net = sample_network([1, 4, 1])
    noise = numpyro.sample("noise", numpyro.distributions.LogUniform(0.001 * y.std(), 10 * y.std()))
    numpyro.factor("fit", jax.scipy.stats.norm.logpdf(y, outputs(net, x, jnp.tanh), noise).sum())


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
        return jax.scipy.stats.norm.logpdf(test[:, 1], outputs(net, test[:, :1], jnp.tanh), net["noise"])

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
        red_wine(Path(scratch))
