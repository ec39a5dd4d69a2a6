"""SGD in PyTorch: batched over seeds, and the usual loop over them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from peer import Job, run_job, shuffles, starts, table


def batched(job: Job) -> Callable[[], Any]:
    x, y = map(torch.from_numpy, table(job))
    layers = [[torch.from_numpy(part).requires_grad_() for part in layer] for layer in starts(job, job["seeds"])]
    parameters = [part for layer in layers for part in layer]

    def losses(x: Tensor, y: Tensor) -> Tensor:
        for weights, biases in layers[:-1]:
            x = torch.baddbmm(biases, x, weights).relu_()
        return log_loss(torch.baddbmm(layers[-1][1], x, layers[-1][0])[..., 0], y, reduction="none").mean(1)

    def work() -> Tensor:
        for batches in shuffles(job, len(y)):
            order = torch.from_numpy(batches).transpose(0, 1).contiguous()
            for batch in zip(x[order], y[order], strict=True):
                gradients = torch.autograd.grad(losses(*batch).sum(), parameters)
                with torch.no_grad():
                    torch._foreach_add_(parameters, gradients, alpha=-0.01)
        return losses(x.expand(job["seeds"], -1, -1), y.expand(job["seeds"], -1)).detach()

    return work


def loop(job: Job) -> Callable[[], Any]:
    x, y = map(torch.from_numpy, table(job))
    first, second = job["hidden"]

    def train(seed: int, epochs: int = job["epochs"]) -> float:
        torch.manual_seed(seed)
        net = nn.Sequential(nn.Linear(2, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 1))
        optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
        for _ in range(epochs):
            for batch in torch.randperm(len(y)).split(job["batch"]):
                optimizer.zero_grad()
                log_loss(net(x[batch])[:, 0], y[batch]).backward()
                optimizer.step()
        return float(log_loss(net(x)[:, 0], y).item())

    train(0, epochs=1)
    return lambda: [train(seed) for seed in range(job["seeds"])]


if __name__ == "__main__":
    torch.set_num_threads(1)
    run_job({"batched": batched, "loop": loop})
