"""Any PyTorch encoder as a network. This file loads PyTorch only when one is built."""

from __future__ import annotations

from typing import Any

from driftcl.core._checks import check_choice, check_range, shown
from driftcl.replay._networks import Layers, Network


class TorchNetwork(Network):
    """A PyTorch encoder under a linear output layer that grows with the classes.

    Needs the `torch` extra. The learner trains a copy of the encoder. What that is given depends
    on the rows:

    - one feature that holds an array or a tensor, such as an image: a tensor of them, stacked;
    - one feature that holds a string: a list of the strings, which the encoder tokenises;
    - numbers: a matrix whose columns are the features in order of arrival (sorted within a row),
      as wide as the encoder's first linear layer. Without one of known width, they are refused.

    Parameters
    ----------
    encoder
        A `torch.nn.Module` from a batch to one feature vector for each row. Parameters that do
        not require a gradient stay frozen, and a frozen part that is in `eval()` mode stays in it.
    device
        Where the encoder runs.
    optimizer
        The encoder's optimiser: `"sgd"` or `"adamw"`. The output layer always uses SGD.
    encoder_lr
        The encoder's learning rate, if it is not to be the learner's `lr`.
    """

    def __init__(
        self,
        encoder: Any,
        device: str = "cpu",
        *,
        optimizer: str = "sgd",
        encoder_lr: float | None = None,
    ) -> None:
        try:
            import torch
        except ImportError as error:
            raise ImportError(
                "TorchNetwork needs PyTorch: install driftcl's 'torch' extra"
            ) from error
        if not isinstance(encoder, torch.nn.Module):
            raise TypeError(f"encoder must be a torch.nn.Module, not {shown(encoder)}")
        check_choice("optimizer", optimizer, ("sgd", "adamw"))
        self.encoder = encoder
        self.device = str(device)
        self.optimizer = optimizer
        self.encoder_lr = None if encoder_lr is None else check_range("encoder_lr", encoder_lr)

    def _build(self) -> Layers:
        from driftcl.replay._torch_layers import TorchLayers

        return TorchLayers(self)
