"""Writes pytorch.safetensors: what PyTorch computes for small networks.

Run it with PyTorch and safetensors installed:

    python internal/model/network/testdata/pytorch.py

PyTorch works in float64 on float32 inputs and weights, so that the Go tests'
tolerance is spent on the engine's rounding alone.
"""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

Spec = dict[str, Any]  # spelt as in a job file, with every default filled in

ROWS, STEPS, CLASSES = 23, 10, 3
RELU: Spec = {"relu": {}}
LEAKY: Spec = {"leaky_relu": {"slope": 0.2}}
TANH: Spec = {"tanh": {}}
SIGMOID: Spec = {"sigmoid": {}}
FLATTEN: Spec = {"flatten": {}}
BATCH_NORM: Spec = {"batch_norm": {"momentum": 0.2, "eps": 1e-3}}


def dense(units: int) -> Spec:
    return {"dense": {"units": units}}


def conv(filters: int, kernel: int, padding: str = "valid", stride: int = 1) -> Spec:
    spec = {"filters": filters, "kernel": kernel, "padding": padding, "stride": stride}
    return {"conv2d": spec}


def pool(kind: str, size: int, stride: int = 0) -> Spec:
    return {f"{kind}_pool": {"size": size, "stride": stride}}


def group_norm(groups: int) -> Spec:
    return {"group_norm": {"groups": groups, "eps": 1e-3}}


def optimizer(kind: str, rate: float, **settings: float) -> Spec:
    return {"type": kind, "learning_rate": rate, **settings}


@dataclass
class Case:
    name: str
    input: list[int]  # height, width and channels, or a length
    layers: list[Spec]
    task: str = "multiclass"
    optimizer: Spec = field(default_factory=lambda: optimizer("sgd", 0.1))
    batch: int = 5  # five steps an epoch, the last one short
    class_weights: list[float] | None = None
    mu: float = 0
    l1: float = 0
    l2: float = 0

    def outputs(self) -> int:
        return CLASSES if self.task == "multiclass" else 1


def layer_cases() -> list[Case]:
    row, image = [6], [7, 6, 3]
    cases = [
        Case("dense", row, [dense(70), dense(5)]),
        Case("relu", row, [dense(19), RELU]),
        Case("leaky relu", row, [dense(19), LEAKY]),
        Case("tanh", row, [dense(5), TANH]),
        Case("sigmoid", row, [dense(5), SIGMOID]),
        Case("activation first", row, [LEAKY, dense(5)]),
        Case("two activations", row, [dense(5), TANH, LEAKY]),
        Case("three activations", row, [dense(5), RELU, SIGMOID, TANH]),
        Case("explicit flatten", image, [conv(2, 3), FLATTEN, dense(4)]),
        Case("flatten first", [3, 2, 4], [FLATTEN, dense(4)]),
        Case("flatten of one channel", [3, 4, 1], [FLATTEN, dense(4)]),
        Case("implicit flatten", [3, 2, 4], []),
        Case("relu before max pool", image, [conv(18, 2), RELU, pool("max", 3)]),
        Case("leaky before max pools", image, [conv(2, 1), LEAKY, *[pool("max", 2, 1)] * 2]),
        Case("tanh before max pool", image, [conv(2, 1), TANH, RELU, pool("max", 2)]),
        Case("relu before avg pool", image, [conv(2, 1), RELU, pool("avg", 2)]),
        Case("batch norm first", row, [BATCH_NORM]),
        Case("batch norm on rows", row, [dense(19), BATCH_NORM, RELU]),
        Case("batch norm on images", image, [conv(3, 3), BATCH_NORM, RELU]),
        Case("batch norm on one last row", row, [dense(5), BATCH_NORM], batch=11),
        Case("batch norm on one last image", image, [conv(2, 3), BATCH_NORM], batch=11),
        Case("group norm first", [3, 2, 4], [group_norm(2)]),
        Case("group norm on rows", row, [dense(12), group_norm(3), TANH]),
        Case("group norm on images", image, [conv(6, 4), group_norm(2), RELU]),
        Case("group norm per channel", image, [conv(2, 3), group_norm(2)]),
        Case("conv wide", [4, 3, 2], [conv(19, 2, "same"), RELU, conv(17, 2)]),
        Case("conv very wide", [3, 4, 1], [conv(70, 2), TANH, conv(2, 2)]),
        Case("conv kernel over the image", [2, 3, 2], [conv(2, 1), conv(2, 7, "same")]),
    ]
    # As a later layer, a convolution must also pass the gradient back.
    for name, layer in {
        "valid": conv(2, 3),
        "same": conv(2, 3, "same"),
        "even same": conv(2, 4, "same"),
        "padded": conv(1, 3, "2"),
        "stride 2": conv(3, 3, "valid", 2),
        "stride 2 padded": conv(3, 4, "1", 2),
        "stride 3 padded": conv(3, 3, "2", 3),
        "stride over kernel": conv(3, 2, "valid", 3),
    }.items():
        cases.append(Case(f"conv {name} first", image, [layer]))
        cases.append(Case(f"conv {name} later", image, [conv(2, 1), TANH, layer]))
    for kind in ("max", "avg"):
        cases += [
            Case(f"{kind} pool first", image, [pool(kind, 2)]),
            Case(f"{kind} pool leftover", [5, 7, 1], [conv(19, 1), pool(kind, 3)]),
            Case(f"{kind} pool overlapping", image, [conv(3, 1), pool(kind, 3, 2)]),
            Case(f"{kind} pool with gaps", image, [conv(3, 1), pool(kind, 2, 3)]),
        ]
    return cases


def training_cases() -> list[Case]:
    row, hidden = [6], [dense(5), TANH]
    adam = {"beta1": 0.8, "beta2": 0.95, "eps": 1e-3}  # an eps large enough to matter
    cases = [
        Case(name, row, hidden, optimizer=spec)
        for name, spec in {
            "sgd momentum": optimizer("sgd", 0.1, momentum=0.8),
            "sgd decay": optimizer("sgd", 0.1, weight_decay=0.1),
            "sgd momentum decay": optimizer("sgd", 0.1, momentum=0.8, weight_decay=0.1),
            "adam defaults": optimizer("adam", 0.02, beta1=0.9, beta2=0.999, eps=1e-8),
            "adam decay": optimizer("adam", 0.02, weight_decay=0.1, **adam),
            "adamw": optimizer("adamw", 0.02, weight_decay=0.3, **adam),
            "adagrad": optimizer("adagrad", 0.1, eps=1e-3, weight_decay=0.1),
            "adadelta": optimizer("adadelta", 0.9, rho=0.8, eps=1e-3, weight_decay=0.1),
            "rmsprop": optimizer("rmsprop", 0.01, rho=0.9, eps=1e-3, weight_decay=0.1),
        }.items()
    ]
    decay = optimizer("sgd", 0.1, momentum=0.5, weight_decay=0.1)
    normed = [conv(2, 2), BATCH_NORM, RELU, group_norm(1)]
    return [
        *cases,
        Case("binary", row, hidden, "binary"),
        Case("regression", row, hidden, "regression"),
        Case("binary class weights", row, hidden, "binary", class_weights=[0.5, 3]),
        Case("multiclass class weights", row, hidden, class_weights=[0.5, 3, 0]),
        Case("fedprox", row, hidden, mu=0.7),
        Case("fedprox adam", row, hidden, optimizer=optimizer("adam", 0.02, **adam), mu=0.7),
        Case("running statistics do not decay", [3, 4, 2], normed, optimizer=decay, mu=0.7),
        Case("l1", row, [], "binary", l1=0.05),
        Case("l2", row, [], "regression", l2=0.3),
        Case("l1 and l2", row, hidden, l1=0.05, l2=0.3),
    ]


def module(layer: Spec, x: Tensor) -> nn.Module:
    """Builds a layer that takes x."""
    ((kind, spec),) = layer.items()
    channels = x.shape[1]
    match kind:
        case "dense":
            return nn.Linear(channels, spec["units"])
        case "conv2d":
            padding = int(spec["padding"]) if spec["padding"].isdigit() else spec["padding"]
            return nn.Conv2d(channels, spec["filters"], spec["kernel"], spec["stride"], padding)
        case "max_pool":
            return nn.MaxPool2d(spec["size"], spec["stride"] or None)
        case "avg_pool":
            return nn.AvgPool2d(spec["size"], spec["stride"] or None)
        case "batch_norm":
            return (nn.BatchNorm1d if x.dim() == 2 else nn.BatchNorm2d)(channels, **spec)
        case "group_norm":
            return nn.GroupNorm(spec["groups"], channels, spec["eps"])
        case "leaky_relu":
            return nn.LeakyReLU(spec["slope"])
    return {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "flatten": nn.Flatten}[kind]()


def build(case: Case, x: Tensor) -> nn.Sequential:
    """Builds a network whose tensors have the names that a model file gives them."""
    layers, net = nn.Sequential(), nn.Sequential()
    for layer in case.layers:
        layers.append(module(layer, x).eval())
        x = layers[-1](x)
        if "batch_norm" in layer or "group_norm" in layer:
            # Their starting ones and zeros would hide a missing term.
            for values in state(layers[-1]).values():
                values.uniform_(0.5, 1.5)
    net.add_module("layers", layers)
    net.add_module("flatten", nn.Flatten())
    net.add_module("output", nn.Linear(x[0].numel(), case.outputs()))
    return net.double()


def state(net: nn.Module) -> dict[str, Tensor]:
    return {k: v for k, v in net.state_dict().items() if "num_batches" not in k}


def flat(tensors: dict[str, Tensor]) -> Tensor:
    return torch.cat([t.detach().flatten() for t in tensors.values()])


def make_optimizer(spec: Spec, net: nn.Module) -> torch.optim.Optimizer:
    settings = dict(spec)
    kind, settings["lr"] = settings.pop("type"), settings.pop("learning_rate")
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2")
    if kind == "rmsprop":
        settings["alpha"] = settings.pop("rho")
    (name,) = (n for n in torch.optim.__all__ if n.lower() == kind)
    return getattr(torch.optim, name)(net.parameters(), **settings)


def mean_loss(case: Case, scores: Tensor, y: Tensor) -> Tensor:
    if case.task == "multiclass":
        losses = functional.cross_entropy(scores, y.long(), reduction="none")
    elif case.task == "binary":
        losses = functional.binary_cross_entropy_with_logits(scores[:, 0], y, reduction="none")
    else:
        losses = (scores[:, 0] - y) ** 2 / 2
    if case.class_weights:
        losses = losses * torch.tensor(case.class_weights)[y.long()]
    return losses.mean()


def train(case: Case, net: nn.Sequential, x: Tensor, y: Tensor) -> float:
    """Takes the batches in order, and returns the mean loss of their rows."""
    steps = make_optimizer(case.optimizer, net)
    anchor = [p.detach() / 2 for p in net.parameters()]
    batches = (list(zip(x.split(case.batch), y.split(case.batch), strict=True)) * STEPS)[:STEPS]
    total = 0.0
    for inputs, targets in batches:
        # PyTorch refuses batch norm on one flat row; Consort takes the running statistics.
        net.train(len(inputs) > 1 or inputs.dim() > 2)
        loss = mean_loss(case, net(inputs), targets)
        total += loss.item() * len(inputs)
        weight = net[-1].weight
        loss = loss + case.l1 * weight.abs().sum() + case.l2 / 2 * weight.square().sum()
        for parameter, origin in zip(net.parameters(), anchor, strict=True):
            loss = loss + case.mu / 2 * (parameter - origin).square().sum()
        steps.zero_grad()
        loss.backward()
        steps.step()
    return total / sum(len(inputs) for inputs, _ in batches)


def run(case: Case, inputs: Tensor, y: Tensor) -> tuple[Spec, dict[str, Tensor]]:
    x = inputs[: ROWS * math.prod(case.input)].reshape(ROWS, *case.input)
    if x.dim() == 4:
        x = x.permute(0, 3, 1, 2).contiguous()
    torch.manual_seed(1)
    net, x, y = build(case, x), x.double(), y.double()
    start = {name: values.clone() for name, values in state(net).items()}
    out = {"start": flat(start), "predicted": net.eval()(x), "scores": net.train()(x)}

    out["scores"].retain_grad()
    mean_loss(case, out["scores"], y).backward()
    out["d_scores"] = out["scores"].grad
    gradients = {name: p.grad for name, p in net.named_parameters()}
    out["gradient"] = flat({name: gradients.get(name, 0 * start[name]) for name in start})

    net.load_state_dict(start, strict=False)
    loss = train(case, net, x, y)
    out["trained"] = flat(state(net))
    parts = [{"name": name, "shape": list(t.shape)} for name, t in start.items()]
    return asdict(case) | {"outputs": case.outputs(), "loss": loss, "parts": parts}, out


def main() -> None:
    torch.manual_seed(0)
    cases = layer_cases() + training_cases()
    tensors = {
        "inputs": torch.randn(ROWS * max(math.prod(case.input) for case in cases)),
        "binary": torch.randint(2, [ROWS]),
        "multiclass": torch.randint(CLASSES, [ROWS]),
        "regression": torch.randn(ROWS),
    }
    described = []
    for case in cases:
        description, out = run(case, tensors["inputs"], tensors[case.task])
        described.append(description)
        tensors |= {f"{case.name}/{name}": values for name, values in out.items()}
    save_file(
        {name: values.detach().float().flatten() for name, values in tensors.items()},
        Path(__file__).with_suffix(".safetensors"),
        {"cases": json.dumps(described, separators=(",", ":"))},
    )


if __name__ == "__main__":
    main()
