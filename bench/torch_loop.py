"""FedAvg on Fashion-MNIST in bare PyTorch, as fast as we can make it: the peer of networks.py.

One single-threaded process per core trains its share of a round's sites. The MLP skips autograd, and applies each
step inside the product that gives the gradient. Prints one line of JSON.
"""

import argparse
import gzip
import itertools
import json
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import torch
from torch import Tensor, nn

SITES, SAMPLED, RATE = 100, 10, 0.05


def read(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    images, labels = (
        torch.frombuffer(bytearray(gzip.decompress((folder / name).read_bytes())), dtype=torch.uint8)
        for name in (f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz")
    )
    return images[16:].view(-1, 28 * 28), labels[8:].long()


def network(name: str) -> nn.Sequential:
    if name == "mlp":
        return nn.Sequential(nn.Linear(784, 200), nn.ReLU(), nn.Linear(200, 200), nn.ReLU(), nn.Linear(200, 10))
    layers: list[nn.Module] = [nn.Unflatten(1, (1, 28, 28))]
    for channels, filters in ((1, 32), (32, 64)):
        layers += [nn.Conv2d(channels, filters, 5, padding="same"), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    layers += [nn.Flatten(), nn.Linear(64 * 7 * 7, 512), nn.ReLU(inplace=True), nn.Linear(512, 10)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def train_mlp(model: nn.Module, inputs: Tensor, labels: Tensor, batch: int) -> None:
    tensors = [p.detach() for p in model.parameters()]
    layers = [(w, w.T, b) for w, b in zip(tensors[::2], tensors[1::2], strict=True)]
    ones, rectified = torch.ones(batch), torch.ops.aten.threshold_backward.default
    with torch.inference_mode():
        for x, target in zip(inputs.split(batch), torch.eye(10)[labels].split(batch), strict=True):
            seen: list[Tensor] = []
            for _, transposed, bias in layers:
                seen.append(x.relu_() if seen else x)
                x = torch.addmm(bias, x, transposed)
            error = x.softmax(1).sub_(target)
            for weight, _, bias in reversed(layers):
                x, by_unit = seen.pop(), error.T
                if seen:
                    error = rectified(error @ weight, x, 0)
                weight.addmm_(by_unit, x, alpha=-RATE / batch)
                bias.addmv_(by_unit, ones, alpha=-RATE / batch)


def train_cnn(model: nn.Module, inputs: Tensor, labels: Tensor, batch: int) -> None:
    parameters = list(model.parameters())
    for x, y in zip(inputs.split(batch), labels.split(batch), strict=True):
        gradients = torch.autograd.grad(nn.functional.cross_entropy(model(x), y), parameters)
        with torch.no_grad():
            torch._foreach_add_(parameters, gradients, alpha=-RATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=["mlp", "cnn"], required=True)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    args = parser.parse_args()

    torch.set_num_threads(1)
    torch.manual_seed(1)
    images, labels = read(args.data, "train")
    rows_of = torch.randperm(len(labels)).chunk(SITES)
    samples = [torch.randperm(SITES)[:SAMPLED].tolist() for _ in range(args.rounds)]
    model, train = network(args.model), {"mlp": train_mlp, "cnn": train_cnn}[args.model]
    own = [p.detach() for p in model.parameters()]
    cores = sorted(os.sched_getaffinity(0))[:SAMPLED]
    current, *totals = ([t.clone().share_memory_() for t in own] for _ in range(1 + len(cores)))
    processes = multiprocessing.get_context("fork")
    everyone = processes.Barrier(len(cores))

    def work(rank: int) -> list[float]:
        os.sched_setaffinity(0, [cores[rank]])
        torch.set_num_threads(1)
        ends = [time.perf_counter()]
        for sample in samples:
            torch._foreach_zero_(totals[rank])
            for site in sample[rank :: len(cores)]:
                rows = rows_of[site][torch.randperm(len(rows_of[site]))]
                torch._foreach_copy_(own, current)
                train(model, images[rows] / 255, labels[rows], args.batch)
                torch._foreach_add_(totals[rank], own, alpha=1 / SAMPLED)
            everyone.wait()
            if rank == 0:
                torch._foreach_copy_(current, totals[0])
                for total in totals[1:]:
                    torch._foreach_add_(current, total)
            everyone.wait()
            ends.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(ends)]

    for rank in range(1, len(cores)):
        processes.Process(target=work, args=(rank,), daemon=True).start()
    seconds = work(0)

    torch._foreach_copy_(own, current)
    images, labels = read(args.data, "t10k")
    with torch.inference_mode():
        correct = sum(
            int((model(x / 255).argmax(1) == y).sum()) for x, y in zip(images.split(200), labels.split(200), strict=True)
        )
    print(json.dumps({"seconds_per_round": statistics.median(seconds), "accuracy": correct / len(labels)}))


if __name__ == "__main__":
    main()
