"""PyTorch loops: modules, optimizers, schedulers and DataLoaders, and autograd with manual updates."""

import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

import gdtui
from benchmarks.monitor_loops.common import Family, choose, choose_rate, choose_rate_keyword, create_data


def create_tensors(rng, task, feature_count):
    """Return X, y, the number of outputs and the criterion."""
    torch.manual_seed(rng.integers(2**31))
    X, y = create_data(rng, feature_count, {"regression": 0, "binary": 2, "softmax": 3}[task])
    X = torch.tensor(X, dtype=torch.float32)
    if task == "softmax":
        return X, torch.tensor(y), 3, nn.CrossEntropyLoss()
    criterion = nn.MSELoss() if task == "regression" else nn.BCEWithLogitsLoss()
    return X, torch.tensor(y, dtype=torch.float32).unsqueeze(1), 1, criterion


def create_optimizer(rng, model, rate, is_plain):
    if is_plain:
        return torch.optim.SGD(model.parameters(), rate)
    weights = [tensor for name, tensor in model.named_parameters() if "weight" in name]
    biases = [tensor for name, tensor in model.named_parameters() if "bias" in name]
    return choose(
        rng,
        lambda: torch.optim.SGD(model.parameters(), rate),
        lambda: torch.optim.SGD(model.parameters(), rate),
        lambda: torch.optim.SGD(model.parameters(), rate, momentum=0.9),
        lambda: torch.optim.SGD(model.parameters(), rate, momentum=0.8, nesterov=True),
        lambda: torch.optim.SGD([{"params": weights, "weight_decay": 0.01}, {"params": biases}], rate),
        lambda: torch.optim.Adam(model.parameters(), 0.01),
        lambda: torch.optim.Adam(model.parameters()),
        lambda: torch.optim.RMSprop(model.parameters(), 0.01),
    )()


def train_model(rng, bug, model, X, y, criterion, rate):
    optimizer = create_optimizer(rng, model, rate, is_plain=bool(bug) and rng.random() < 0.7)
    scheduler = choose(
        rng,
        lambda: None,
        lambda: None,
        lambda: lr_scheduler.StepLR(optimizer, 5, 0.5),
        lambda: lr_scheduler.ExponentialLR(optimizer, 0.95),
        lambda: lr_scheduler.CosineAnnealingLR(optimizer, 40),
    )()
    batch_size = choose(rng, None, 8, 32)
    loader = DataLoader(TensorDataset(X, y), batch_size, shuffle=True) if batch_size else [(X, y)]
    monitor, records_first = gdtui.Monitor(X, y), choose(rng, True, False)
    for _ in range(8 if batch_size else 40):
        for xb, yb in loader:
            batch = (xb, yb) if batch_size else None
            loss = criterion(model(xb), yb.squeeze(1) if bug == "broadcast" else yb)
            if records_first:
                monitor.record(model, loss=loss, batch=batch)
            if bug != "gradient-not-reset":
                optimizer.zero_grad()
            (-loss if bug == "flipped-sign" else loss).backward()
            if bug != "no-update":
                optimizer.step()
            if not records_first:
                monitor.record(model, loss=loss.item(), batch=batch)
        if scheduler:
            scheduler.step()
    return monitor


def run_linear_module(rng, bug):
    task = "regression" if bug == "broadcast" else choose(rng, "regression", "regression", "binary", "softmax")
    X, y, output_count, criterion = create_tensors(rng, task, choose(rng, 1, 2, 5))
    model = nn.Linear(X.shape[1], output_count, bias=bool(bug) or rng.random() < 0.9)
    if task == "binary" and rng.random() < 0.5:
        model, criterion = nn.Sequential(model, nn.Sigmoid()), nn.BCELoss()
    return train_model(rng, bug, model, X, y, criterion, choose_rate(rng, X.numpy(), 4))


def run_network_module(rng, bug):
    X, y, output_count, criterion = create_tensors(rng, choose(rng, "regression", "binary", "softmax"), 2)
    unit_count = choose(rng, 3, 6)
    activation = choose(rng, nn.ReLU, nn.Tanh, nn.Sigmoid)()
    model = nn.Sequential(nn.Linear(2, unit_count), activation, nn.Linear(unit_count, output_count))
    return train_model(rng, bug, model, X, y, criterion, choose_rate(rng, X.numpy(), 20))


def run_autograd(rng, bug):
    X, y, _, _ = create_tensors(rng, "regression", choose(rng, 1, 3))
    w, b = torch.randn(X.shape[1], 1, requires_grad=True), torch.randn(1, requires_grad=True)
    rate, has_function = choose_rate(rng, X.numpy()), choose(rng, True, False)

    def compute_loss(w, b):
        return ((X @ w + b - y) ** 2).mean()

    monitor = gdtui.Monitor(*([compute_loss] if has_function else [X, y]), **choose_rate_keyword(rng, rate))
    for _ in range(50):
        loss = compute_loss(w, b)
        monitor.record(w, b, loss=loss)
        loss.backward()
        with torch.no_grad():
            w -= rate * w.grad
            b -= rate * {"b-not-updated": 0, "w's gradient for b": w.grad.mean()}.get(bug, b.grad)
            w.grad.zero_()
            if bug != "gradient-not-reset":
                b.grad.zero_()
    return monitor


ALL_ARRAYS = "w b 0.weight 0.bias 2.weight 2.bias weight bias"
MODULE_BUGS = dict.fromkeys(("gradient-not-reset", "flipped-sign", "no-update"), ALL_ARRAYS)
FAMILIES = [
    Family(run_linear_module, MODULE_BUGS | {"broadcast": f"loss {ALL_ARRAYS}"}),
    Family(run_network_module, MODULE_BUGS),
    Family(run_autograd, {"b-not-updated": "b", "gradient-not-reset": "b", "w's gradient for b": "b"}),
]
