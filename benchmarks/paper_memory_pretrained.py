"""The pretrained columns of Table 4 in "Rethinking Memory in Continual Learning", on a CPU.

ER fine-tunes the last stage of a ResNet-18 on Fashion-MNIST, and the last layer of MiniLM on
AG News. The layers below are frozen, so their outputs are worked out once. It needs the `torch`
extra and `pip install transformers`, and downloads both encoders from huggingface.co.
"""

from __future__ import annotations

import runpy
from pathlib import Path
from typing import Any

import common
import fashion
import numpy as np
import pandas as pd
import torch
from paper_memory import scores
from transformers import AutoModel, AutoTokenizer

from driftcl import memory, replay

TEXT_ENCODER, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 32
BUDGET = 220


class MeanOverTokens(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, states: Any) -> Any:
        return self.layer(states).mean(dim=1)


@torch.no_grad()
def as_rows(below: Any, inputs: Any) -> list[dict[str, Any]]:
    return [{"x": row} for part in inputs.split(100) for row in below(part).numpy()]


def images(size: int) -> tuple[Any, list[Any], list[Any]]:
    example = Path(__file__).parents[1] / "examples/pretrained/resnet.py"
    below = runpy.run_path(str(example))["Encoder"]().eval()
    stages = below.resnet.encoder.stages
    top = torch.nn.Sequential(stages[3], below.resnet.pooler)
    below.resnet.encoder.stages, below.resnet.pooler = stages[:3], torch.nn.Identity()
    train, test = (
        [
            (as_rows(below, 255 * torch.tensor(X).reshape(-1, 28, 28)), y)
            for X, y in fashion.split(part, n, 0)
        ]
        for part, n in (("train", size), ("t10k", size // 2))
    )
    return replay.TorchNetwork(top, encoder_lr=0.01), train, test


def texts(path: Path, size: int) -> tuple[Any, list[Any], list[Any]]:
    frame = pd.read_csv(path).sample(frac=1, random_state=0)
    below, tokenizer = (kind.from_pretrained(TEXT_ENCODER) for kind in (AutoModel, AutoTokenizer))
    top, below.encoder.layer = MeanOverTokens(below.encoder.layer[5]), below.encoder.layer[:5]
    train, test = [], []
    for pair in np.unique(frame.y).reshape(-1, 2):
        part = frame[frame.y.isin(pair)][: size + size // 2]
        words, y = (part.title + ". " + part.text).tolist(), part.y.to_numpy()
        tokens = tokenizer(words, padding="max_length", truncation=True, max_length=TOKENS)
        rows = as_rows(lambda ids: below(ids).last_hidden_state, torch.tensor(tokens.input_ids))
        train.append((rows[:size], y[:size]))
        test.append((rows[size:], y[size:]))
    return replay.TorchNetwork(top, optimizer="adamw", encoder_lr=1e-4), train, test


def accuracies(network: Any, train: list[Any], test: list[Any], replications: int) -> list[str]:
    found = np.zeros((2, replications))
    for i, seed in np.ndindex(found.shape):
        stores = memory.DualMemory(BUDGET, (10, 200)[i])
        model = replay.ReplayClassifier(network, memory=stores, epochs=3, lr=0.05, seed=seed)
        found[i, seed] = scores(model, train, test)[0]
    return [common.with_error(values, 1) for values in found]


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("news", type=Path, help="AG News as CSV, with title, text and y")
    options = parser.parse_args()
    torch.set_num_threads(1)
    size, replications = (10, 2) if options.quick else (200, 3)
    cases = {"ResNet-18": images(size), "MiniLM": texts(options.news, 5 * size)}
    lines = [[name, *accuracies(*case, replications)] for name, case in cases.items()]
    common.table("Table 4: ER's accuracy, %", ["Encoder", "MCR of 0.048", "MCR of 10"], lines)
