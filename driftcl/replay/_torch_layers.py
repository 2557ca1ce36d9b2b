"""Run a PyTorch encoder below the NumPy output layer, so that no strategy knows the difference."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch

from driftcl._native.rows import Reader, Row
from driftcl.core._arrays import inner, padded
from driftcl.replay._networks import LARGEST_INPUT, Layers, Pass, StepSize
from driftcl.replay._objects import ObjectReader


class TorchLayers(Layers):
    def __init__(self, network: Any) -> None:
        self.network = network
        self.encoder = copy.deepcopy(network.encoder).to(network.device)
        first = next(self.encoder.parameters(), torch.zeros(1))
        self.torch_dtype = first.dtype
        super().__init__((), np.float64 if first.dtype == torch.float64 else np.float32)
        linear = (part for part in self.encoder.modules() if isinstance(part, torch.nn.Linear))
        self.n_inputs = getattr(next(linear, None), "in_features", 0)
        self.frozen_modules = list(_frozen_modules(self.encoder))
        self.optimizer: Any = None
        self.passes = 0

    def _trainable(self) -> list[Any]:
        return [parameter for parameter in self.encoder.parameters() if parameter.requires_grad]

    def reader(self, max_features: int, notices: Any) -> Reader:
        return ObjectReader(min(max_features, self.n_inputs), notices, self._check_input)

    def _check_input(self, row: Any) -> None:
        with _seeded(0, self.network.device):  # lazy layers draw their weights here
            self.infer_features(self.batch([row]))

    def input_of(self, reader: Any, row: Row) -> Any:
        if reader.value is not None:
            return reader.value
        return padded(super().input_of(reader, row), (self.n_inputs,))

    def batch(self, rows: Sequence[Any]) -> Any:
        if isinstance(rows[0], str):
            return list(rows)
        return np.stack(rows)

    def _encode(self, inputs: Any) -> Any:
        if isinstance(inputs, np.ndarray):
            inputs = torch.from_numpy(np.array(inputs))
        if isinstance(inputs, torch.Tensor):
            dtype = self.torch_dtype if inputs.is_floating_point() else inputs.dtype
            inputs = inputs.to(self.network.device, dtype)
        return self.encoder(inputs).flatten(1)

    def infer_features(self, inputs: Any) -> Any:
        self.encoder.eval()
        with torch.no_grad():
            return _numpy(self._encode(inputs))

    def grow(self, row: Any, n_outputs: int, random: np.random.Generator) -> None:
        width = len(self.weights[0]) or self.infer_features(self.batch([row])).shape[1]
        self._grow(width, n_outputs, random)

    def infer(self, inputs: Any) -> Pass:
        return super().forward(self.infer_features(inputs))

    def forward(self, inputs: Any, random: np.random.Generator | None = None) -> Pass:
        seed = 0
        if random is not None:
            # Dropout follows the learner's generator without drawing from it, so that the same
            # rows are replayed as with a NumPy network.
            self.passes += 1
            seed = (random.bit_generator.state["state"]["state"] + self.passes) % 2**63
        # Batch normalisation cannot train on a single row.
        self.encoder.train(random is not None and len(inputs) > 1)
        for name in self.frozen_modules:
            self.encoder.get_submodule(name).eval()
        with (
            _seeded(seed, self.network.device),
            torch.enable_grad(),
            self._protecting_statistics(inputs),
        ):
            features = self._encode(inputs)
        with np.errstate(over="ignore", invalid="ignore"):  # `_step` skips such a batch
            done = super().forward(_numpy(features))
        done.graph = features
        return done

    @contextlib.contextmanager
    def _protecting_statistics(self, inputs: Any) -> Iterator[None]:
        """Undo what a batch does to running statistics, if it overflows or a value was cut."""
        buffers = list(self.encoder.buffers()) if self.encoder.training else []
        before = [buffer.clone() for buffer in buffers]
        yield
        was_cut = isinstance(inputs, np.ndarray) and float(np.abs(inputs).max()) >= LARGEST_INPUT
        pairs = list(zip(buffers, before, strict=True))
        if was_cut or any((old.isfinite() & ~new.isfinite()).any() for new, old in pairs):
            for new, old in pairs:
                new.data.copy_(old)  # through `data`, since the graph has a hold on the buffer

    def _encoder_gradient(self, done: Pass, d_outputs: Any, d_features: Any) -> list[Any]:
        if not (parameters := self._trainable()):
            return []
        upstream = torch.as_tensor(d_outputs @ self.weights[0].T + d_features).to(done.graph)
        return list(torch.autograd.grad(done.graph, parameters, upstream, materialize_grads=True))

    def gradient(self, done: Pass, d_outputs: Any, d_features: Any = 0.0) -> list[Any]:
        below = self._encoder_gradient(done, d_outputs, d_features)
        return super().gradient(done, d_outputs) + [_numpy(part) for part in below]

    def squared_gradients(self, inputs: Any, done: Pass, d_outputs: Any) -> list[Any]:
        totals = [np.zeros(parameter.shape) for parameter in self.parameters()]
        for i in range(len(inputs)):
            gradient = self.gradient(self.forward(inputs[i : i + 1]), d_outputs[i : i + 1])
            for total, part in zip(totals, gradient, strict=True):
                total += np.square(part, dtype=np.float64)
        return totals

    def parameters(self) -> list[Any]:
        return super().parameters() + [_numpy(parameter) for parameter in self._trainable()]

    def apply(self, gradient: list[Any], size: StepSize) -> None:
        pairs = zip(gradient[2:], self._trainable(), strict=True)
        self._step(gradient[:2], [torch.as_tensor(part).to(like) for part, like in pairs], size)

    def descend(self, done: Pass, d_outputs: Any, d_features: Any, size: StepSize) -> None:
        below = self._encoder_gradient(done, d_outputs, d_features)  # it stays on the device
        self._step(super().gradient(done, d_outputs), below, size)

    def _step(self, above: list[Any], below: list[Any], size: StepSize) -> None:
        norms = [torch.linalg.vector_norm(part).item() for part in below]
        squared_norm = inner(above, above) + sum(norm * norm for norm in norms)
        if not np.isfinite(squared_norm):
            return  # the encoder has overflowed on this batch
        rate = size.rate(squared_norm)
        self._subtract(above, rate, size)
        if below:
            lr = size.lr if self.network.encoder_lr is None else self.network.encoder_lr
            optimizer = self._optimizer()
            optimizer.param_groups[0].update(lr=lr, weight_decay=size.l2)
            optimizer.param_groups[1].update(lr=lr, weight_decay=0.0)
            for parameter, part in zip(self._trainable(), below, strict=True):
                parameter.grad = part if rate == size.lr else part * (rate / size.lr)
            optimizer.step()
            optimizer.zero_grad()

    def _optimizer(self) -> Any:
        if self.optimizer is None:
            kind = torch.optim.AdamW if self.network.optimizer == "adamw" else torch.optim.SGD
            # As in the NumPy layers, l2 applies to weights and not to biases.
            groups = [
                [p for p in self._trainable() if (p.ndim > 1) is flag] for flag in (True, False)
            ]
            self.optimizer = kind([{"params": group} for group in groups], lr=1.0)
        return self.optimizer

    def copy(self) -> Self:
        duplicate = super().copy()
        duplicate.encoder, duplicate.optimizer = copy.deepcopy(self.encoder), None
        return duplicate

    @property
    def encoder_state(self) -> dict[str, Any]:
        return _arrays(self.encoder.state_dict())

    @encoder_state.setter
    def encoder_state(self, arrays: dict[str, Any]) -> None:
        self.encoder.load_state_dict(_tensors(arrays))

    @property
    def optimizer_state(self) -> list[Any]:
        """The position of each parameter that has moments, and those as arrays."""
        moments = self.optimizer.state_dict()["state"] if self.optimizer else {}
        return [[place, _arrays(tensors)] for place, tensors in moments.items()]

    @optimizer_state.setter
    def optimizer_state(self, saved: list[Any]) -> None:
        if moments := {place: _tensors(arrays) for place, arrays in saved}:
            self._optimizer().load_state_dict(self._optimizer().state_dict() | {"state": moments})


def _frozen_modules(module: Any, name: str = "") -> Iterator[str]:
    """The parts that stay in `eval()` mode: those that were left so, and have nothing to learn.

    Pretrained encoders load in that mode whole. So a dropout layer in one that learns is not such
    a part, unless it was set apart from its parent.
    """
    if not module.training and not any(p.requires_grad for p in module.parameters()):
        yield name
        return
    for key, child in module.named_children():
        if module.training or any(True for _ in child.parameters()):
            yield from _frozen_modules(child, f"{name}.{key}" if name else key)


@contextlib.contextmanager
def _seeded(seed: int, where: str) -> Iterator[None]:
    """Seed the CPU's and one device's generators for a while. `manual_seed` would seed all."""
    device = torch.device(where)
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            getattr(torch, device.type).set_rng_state(state, device)
        yield


def _numpy(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _arrays(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: _numpy(tensor).copy() for name, tensor in tensors.items()}


def _tensors(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
