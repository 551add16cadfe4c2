"""Held-out PyTorch loops. The step check was not tuned on these styles and bugs."""

import torch
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset, random_split

import gdtui
from benchmarks.monitor_loops.common import Family, choose, choose_rate
from benchmarks.monitor_loops.torch_loops import create_tensors


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights, self.bias = nn.Parameter(torch.randn(1)), nn.Parameter(torch.randn(1))

    def forward(self, x):
        return self.weights * x + self.bias


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.output = nn.Linear(3, 5), nn.Linear(5, 3)

    def forward(self, x):
        return functional.log_softmax(self.output(functional.leaky_relu(self.hidden(x))), dim=1)


def run_custom_line(rng, bug):
    X, y, _, _ = create_tensors(rng, "regression", 1)
    model, rate = Line(), choose_rate(rng, X.numpy(), 4)
    criterion = choose(rng, nn.MSELoss, nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss)()
    parameters = {"b-not-updated": [model.weights], "no-update": Line().parameters()}.get(bug, model.parameters())
    optimizer = torch.optim.SGD(
        parameters, rate, momentum=0 if bug else choose(rng, 0, 0.5), maximize=bug == "flipped-sign"
    )
    scheduler = choose(
        rng,
        lambda: lr_scheduler.MultiStepLR(optimizer, [10, 30]),
        lambda: lr_scheduler.LinearLR(optimizer, 1, 0.1, 50),
        lambda: lr_scheduler.ConstantLR(optimizer, 1),
    )()
    monitor = gdtui.Monitor(X, y)
    for _ in range(choose(rng, 50, 600)):
        loss = criterion(model(X), y[torch.randperm(len(y))] if bug == "shuffled targets" else y)
        loss.backward()
        optimizer.step()
        if bug != "gradient-not-reset":
            model.zero_grad()
        scheduler.step()
        monitor.record(*model.parameters(), loss=loss)
    return monitor


def run_split_classifier(rng, bug):
    X, y, _, _ = create_tensors(rng, "softmax", 3)
    training_set, _ = random_split(TensorDataset(X, y), [0.8, 0.2])
    loader = DataLoader(training_set, choose(rng, 4, 10), shuffle=True, drop_last=choose(rng, True, False))
    model = Classifier()
    parameters = model.output.parameters() if bug == "no-update" else model.parameters()
    optimizer = choose(
        rng,
        lambda: torch.optim.SGD(parameters, 0.02),
        lambda: torch.optim.SGD(parameters, 0.005, momentum=0.95),
        lambda: torch.optim.Adam(parameters, 0.003, betas=(0.8, 0.99)),
        lambda: torch.optim.Adam(parameters, 0.02),
        lambda: torch.optim.AdamW(parameters, 0.01),
        lambda: torch.optim.Adagrad(parameters, 0.05),
    )()
    monitor = gdtui.Monitor(*training_set[:])
    for _ in range(5):
        for inputs, targets in loader:
            if bug != "gradient-not-reset":
                optimizer.zero_grad()
            outputs = model(inputs)
            loss = functional.nll_loss(outputs.exp() if bug == "probabilities as logarithms" else outputs, targets)
            loss.backward()
            monitor.record(model, loss=loss.item(), batch=(inputs, targets))
            optimizer.step()
    return monitor


def run_manual_logistic(rng, bug):
    X, y, _, _ = create_tensors(rng, "binary", choose(rng, 2, 4))
    X, y = (X.double(), y.double()) if rng.random() < 0.3 else (X, y)
    layer, rate = nn.Linear(X.shape[1], 1, dtype=X.dtype), choose_rate(rng, X.numpy(), 0.5)
    monitor = gdtui.Monitor(X, y, lr=rate)
    for _ in range(40):
        logits = layer(X)
        loss = functional.binary_cross_entropy_with_logits(logits.sigmoid() if bug == "two sigmoids" else logits, y)
        monitor.record(layer.state_dict(), loss=loss)
        gradients = torch.autograd.grad(loss, list(layer.parameters()))
        for parameter, gradient in zip(layer.parameters(), gradients, strict=True):
            step = rate * (gradient * parameter.data if bug == "multiplicative update" else gradient)
            parameter.data = -step if bug == "assigns-step" else parameter.data - step
    return monitor


HIDDEN_LAYER = "hidden.weight hidden.bias"
ALL_LAYERS = f"{HIDDEN_LAYER} output.weight output.bias"
LINE_BUGS = {
    "b-not-updated": "b",
    "no-update": "w b",
    "flipped-sign": "w b",
    "gradient-not-reset": "w b",
    "shuffled targets": "loss w b",
}
CLASSIFIER_BUGS = {
    "no-update": HIDDEN_LAYER,
    "gradient-not-reset": ALL_LAYERS,
    "probabilities as logarithms": f"loss {ALL_LAYERS}",
}
FAMILIES = [
    Family(run_custom_line, LINE_BUGS),
    Family(run_split_classifier, CLASSIFIER_BUGS),
    Family(run_manual_logistic, {"two sigmoids": "loss w b", "multiplicative update": "w b", "assigns-step": "w b"}),
]
