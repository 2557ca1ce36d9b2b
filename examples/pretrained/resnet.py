"""Experience replay with a pretrained ResNet-18, on a cut of Split Fashion-MNIST.

Needs the `torch` extra, `pip install transformers`, and Debian's dataset-fashion-mnist. It
downloads timm/resnet18.a1_in1k (47 MB) from huggingface.co.
"""

import gzip
import re
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from river import metrics
from safetensors.torch import load_file
from transformers import ResNetConfig, ResNetModel

from driftcl import evaluation, memory, replay, streams

DATA = Path("/usr/share/datasets/fashion-mnist")
# From timm's names for the weights to those of transformers, which needs no torchvision.
RENAMES = {
    r"^conv1": "embedder.embedder.convolution",
    r"^bn1": "embedder.embedder.normalization",
    r"^layer(\d)": lambda match: f"encoder.stages.{int(match[1]) - 1}.layers",
    r"conv(\d)": lambda match: f"layer.{int(match[1]) - 1}.convolution",
    r"bn(\d)": lambda match: f"layer.{int(match[1]) - 1}.normalization",
    r"downsample.0": "shortcut.convolution",
    r"downsample.1": "shortcut.normalization",
}


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
        self.resnet = ResNetModel(ResNetConfig(layer_type="basic", **sizes))
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        for old, new in RENAMES.items():
            weights = {re.sub(old, new, name): value for name, value in weights.items()}
        self.resnet.load_state_dict({n: v for n, v in weights.items() if not n.startswith("fc")})

    def forward(self, images):
        scaled = (images[:, None] / 255 - 0.45) / 0.225
        enlarged = torch.nn.functional.interpolate(scaled, size=64, mode="bilinear")
        return self.resnet(enlarged.expand(-1, 3, -1, -1)).pooler_output


def crop_and_flip(images, random):
    framed = np.pad(images, [(0, 0), (2, 2), (2, 2)])
    crops = []
    for image, (top, left) in zip(framed, random.integers(5, size=(len(images), 2)), strict=True):
        crops.append(image[top : top + 28, left : left + 28][:, :: random.choice([1, -1])])
    return np.stack(crops)


def rows(part, count):
    images, labels = (
        np.frombuffer(gzip.decompress((DATA / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    pairs = zip(images[16:].reshape(-1, 28, 28)[:count], labels[8:].tolist(), strict=False)
    return [({"image": image}, label) for image, label in pairs]


if __name__ == "__main__":
    model = replay.ReplayClassifier(
        network=replay.TorchNetwork(Encoder()),
        memory=memory.DualMemory(budget=510, short_term=10),
        augment=crop_and_flip,
        lr=0.05,
    )
    stream = streams.class_incremental(rows("train", 2500), rows("t10k", 500))
    print(evaluation.continual_val_score(stream, model, metrics.Accuracy()))
