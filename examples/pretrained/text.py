"""Experience replay with a small pretrained text encoder, on topics that arrive two at a time.

The task is to tell which standard module a function's docstring comes from, so no data set is
needed. Needs the `torch` extra and `pip install transformers`. It downloads
sentence-transformers/all-MiniLM-L6-v2 (91 MB) from huggingface.co.
"""

import importlib
import inspect
import random

import torch
from river import metrics
from transformers import AutoModel, AutoTokenizer

from driftcl import evaluation, memory, replay, streams

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODULES = ["mailbox", "decimal", "logging", "tarfile", "inspect", "ipaddress"]


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.transformer = AutoModel.from_pretrained(MODEL)
        self.transformer.embeddings.requires_grad_(False)  # half of all the weights

    def forward(self, texts):
        tokens = self.tokenizer(
            texts, padding=True, truncation=True, max_length=32, return_tensors="pt"
        )
        states = self.transformer(**tokens.to(self.transformer.device)).last_hidden_state
        mask = tokens.attention_mask[..., None]
        return (states * mask).sum(dim=1) / mask.sum(dim=1)


def docstrings(name):
    members = list(vars(importlib.import_module(name.replace("decimal", "_pydecimal"))).values())
    classes = [m for m in members if inspect.isclass(m) and m.__module__ == name]
    members += [member for owner in classes for member in vars(owner).values()]
    return sorted({m.__doc__.strip() for m in members if inspect.isfunction(m) and m.__doc__})


rows = [({"text": text}, name) for name in MODULES for text in docstrings(name)]
random.Random(0).shuffle(rows)
stream = streams.class_incremental(rows[100:400], rows[:100])
network = replay.TorchNetwork(Encoder(), optimizer="adamw", encoder_lr=3e-5)
settings = {
    "memory": memory.DualMemory(108, 8),
    "batch_size": 8,
    "epochs": 2,
    "lr": 0.3,
    "l2": 0.01,
}
models = {
    str(strategy): replay.ReplayClassifier(network, strategy, **settings)
    for strategy in (replay.FineTune(), replay.ER())
}
evaluation.compare(stream, models, metrics.Accuracy())
