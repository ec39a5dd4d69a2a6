#!/bin/bash
# Runs the code in docs/python.md as it stands there, then imports files as PyTorch saves them.
# Needs moonbayes, and a python with PyTorch and ArviZ, on PATH.
set -euo pipefail
manual=$(realpath "$(dirname "$0")/../docs/python.md")
scratch=$(mktemp -d)
cd "$scratch"
trap 'rm -rf "$scratch"' EXIT
sed -n '/^```\(sh\|python\)$/,/^```$/p' "$manual" |
    awk '/^```python/ { print "python - <<\"END\""; open = 1; next } /^```/ { if (open) print "END"; open = 0; next } 1' >steps.sh
bash -e steps.sh

python - <<'END'
import subprocess

import numpy as np
import torch
from safetensors.torch import save_model
from torch import nn
from torch.nn.utils import parametrizations

table = torch.tensor(np.loadtxt("runs/ours/data.csv", delimiter=",", skiprows=1), dtype=torch.float32)
torch.manual_seed(0)
tied = nn.Linear(4, 4)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), tied, nn.Tanh(), tied, nn.Tanh(), nn.Linear(4, 1))
average, optimizer = torch.optim.swa_utils.AveragedModel(net), torch.optim.Adam(net.parameters(), lr=0.1)
for _ in range(20):
    optimizer.step()
    optimizer.zero_grad()
    loss = nn.functional.binary_cross_entropy_with_logits(net(table[:, :-1]), table[:, -1:])
    loss.backward()


def imported(file):
    flags = ["--data", "runs/ours/data.csv", "--set", "network.activation=tanh"]
    return subprocess.run(["moonbayes", "import", f"runs/{file}", file, *flags], capture_output=True, text=True).stderr


def check(file):
    said = imported(file)
    assert "Layers:" in said, said
    assert abs(np.genfromtxt(f"runs/{file}/solutions.csv", delimiter=",", names=True)["loss"] - loss.item()) < 1e-5


save_model(net, "tied.safetensors")
check("tied.safetensors")
rest = {"ema": average.state_dict(), "opt": optimizer.state_dict(), "epoch": 3, "loss": loss}
for name, saved in {"plain": net.state_dict(), "checkpoint": {"model": net.state_dict(), **rest}}.items():
    torch.save(saved, f"{name}.pt")
    subprocess.run(imported(f"{name}.pt").splitlines()[-1], shell=True, check=True)
    check(f"{name}.converted.safetensors")
for norm in [nn.utils.weight_norm, nn.utils.spectral_norm, parametrizations.weight_norm, parametrizations.spectral_norm]:
    save_model(nn.Sequential(norm(nn.Linear(2, 4)), nn.Tanh(), nn.Linear(4, 1)), "norm.safetensors")
    assert f"comes from {norm.__name__}" in imported("norm.safetensors")
END
