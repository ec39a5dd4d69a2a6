"""Checks the manual's recipe for devinterp against devinterp 1.3, the last that takes a plain MLP.

Usage: devinterp_recipe.py MOONBAYES
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from devinterp.optim.sgld import SGLD
from devinterp.slt.sampler import estimate_learning_coeff_with_summary
from safetensors.torch import load_file
from torch import nn

NBETA, STEP, LOCALIZATION, BATCH = 9.233, 2e-4, 30.0, 32
NETWORKS, CHAINS, BURN_IN, STEPS = 4, 8, 768, 2304
# Each source, with devinterp's loss and the settings that the recipe gives for it.
CASES = [
    ("moons", nn.BCEWithLogitsLoss(), [f"llc.nbeta={NBETA}"]),
    ("sine", nn.MSELoss(), [f"llc.nbeta={2 * NBETA}", "likelihood.noise=1"]),
]


def by_devinterp(weights, table, loss):
    """Each chain's estimate."""
    x, y = table[:, :-1], table[:, -1:]
    net = nn.Sequential(nn.Linear(x.shape[1], 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1))
    net.load_state_dict(weights)
    found = estimate_learning_coeff_with_summary(
        net,
        torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=BATCH, shuffle=True),
        evaluate=lambda model, batch: loss(model(batch[0]), batch[1]),
        sampling_method=SGLD,
        optimizer_kwargs={"lr": STEP, "localization": LOCALIZATION, "nbeta": NBETA},
        num_chains=CHAINS,
        num_draws=STEPS,
        num_burnin_steps=BURN_IN,
        init_loss=loss(net(x), y).item(),
        verbose=False,
    )
    return np.array([found[f"llc-chain/{chain}"] for chain in range(CHAINS)])


def check(source, loss, settings, folder):
    def moonbayes(command, *words):
        subprocess.run([sys.argv[1], command, folder, *words, "--quiet"], check=True, stdout=subprocess.DEVNULL)

    moonbayes("train", f"--data={source}", f"--seeds={NETWORKS}")
    moonbayes("llc", *(f"--set={setting}" for setting in [*settings, "llc.sampler=sgld", "llc.chains=64"]))
    moonbayes("export", folder / "nets.safetensors")
    rows = list(csv.DictReader((folder / "solutions.csv").read_text().splitlines()))
    ours = np.mean([float(row["llc"]) for row in rows])
    our_error = np.linalg.norm([float(row["llc_se"]) for row in rows]) / NETWORKS

    table = torch.tensor(np.loadtxt(folder / "data.csv", delimiter=",", skiprows=1), dtype=torch.float32)
    stacks = load_file(folder / "nets.safetensors")
    chains = np.array(
        [by_devinterp({name: stack[i] for name, stack in stacks.items()}, table, loss) for i in range(NETWORKS)]
    )
    their_error = np.sqrt(chains.var(axis=1, ddof=1).mean() / chains.size)
    print(f"{source}: ours {ours:.3f} ± {our_error:.3f}, devinterp's {chains.mean():.3f} ± {their_error:.3f}")
    assert abs(ours - chains.mean()) < 4 * np.hypot(our_error, their_error)


torch.set_num_threads(1)
torch.manual_seed(0)
for case in CASES:
    with tempfile.TemporaryDirectory() as scratch:
        check(*case, Path(scratch, "run"))
