"""usage: networks.py NAME FOLDER

Writes one network of the group `networks` as FOLDER/model.onnx, by PyTorch's exporter, and inputs
for it as FOLDER/inputs.npz. Those that name no published weights have random ones.

A network in TRANSFORMERS is also written as FOLDER/attention.onnx, whose Attention operators ONNX
Runtime has a kernel for. Its offline fusion tool finds no attention in these models, and makes them
no faster.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from onnxruntime import quantization
from torch import nn

Inputs = dict[str, Any]
TOKENS = 128
JOINTS = 18
TRANSFORMERS = ("vit", "minilm", "whisper")
ATTENTION_OPSET = 23  # the first with that operator


def image(side: int = 224) -> Inputs:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def settled(model: Any, inputs: Inputs) -> tuple[Any, Inputs]:
    """Fits the batch normalizations to random weights, which would otherwise let values vanish."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1
    model.train()(**{name: torch.randn(4, *x.shape[1:]) for name, x in inputs.items()})
    return model, inputs


def double_convolution(inputs: int, outputs: int) -> Any:
    def layer(depth: int) -> list[Any]:
        return [nn.Conv2d(depth, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(*layer(inputs), *layer(outputs))


class UNet(nn.Module):  # type: ignore[misc]
    """Ronneberger's, with padded convolutions and half of its channels."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        self.downs = nn.ModuleList(map(double_convolution, (3, *widths), widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
        self.merges = nn.ModuleList(double_convolution(2 * n, n) for n in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, pixel_values: Any) -> Any:
        levels = [self.downs[0](pixel_values)]
        for down in self.downs[1:]:
            levels.append(down(nn.functional.max_pool2d(levels[-1], 2)))
        x = levels.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([levels.pop(), up(x)], 1))
        return self.head(x)


def resnet18() -> tuple[Any, Inputs]:
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    return settled(transformers.ResNetForImageClassification(config), image())


def mobilenet_v2() -> tuple[Any, Inputs]:
    config = transformers.MobileNetV2Config(tf_padding=False, num_labels=1000)
    return settled(transformers.MobileNetV2ForImageClassification(config), image())


def classifier(name: str) -> tuple[Any, Inputs]:
    return transformers.AutoModelForImageClassification.from_pretrained(name), image()


def minilm() -> tuple[Any, Inputs]:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = torch.randint(model.config.vocab_size, (1, TOKENS))
    return model, {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}


def whisper_encoder() -> tuple[Any, Inputs]:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return model, {"input_features": torch.randn(1, 80, 3000)}


class SkeletonBlock(nn.Module):  # type: ignore[misc]
    """A convolution over three kinds of neighbouring joint, and then one over nine frames."""

    def __init__(self, inputs: int, outputs: int, is_first: bool) -> None:
        super().__init__()
        stride = 1 if is_first or inputs == outputs else 2
        self.spread = nn.Conv2d(inputs, 3 * outputs, 1)
        self.graph = nn.Parameter(
            torch.rand(3, JOINTS, JOINTS) * (torch.rand(JOINTS, JOINTS) < 0.2)
        )
        self.in_time = nn.Sequential(
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, (9, 1), (stride, 1), (4, 0)),
            nn.BatchNorm2d(outputs),
        )
        halved = nn.Sequential(nn.Conv2d(inputs, outputs, 1, (2, 1)), nn.BatchNorm2d(outputs))
        self.shortcut = None if is_first else nn.Identity() if stride == 1 else halved

    def forward(self, x: Any) -> Any:
        kinds = self.spread(x).unflatten(1, (3, -1))
        y = self.in_time(torch.einsum("nkctv,kvw->nctw", kinds, self.graph))
        return (y if self.shortcut is None else y + self.shortcut(x)).relu()


class StGcn(nn.Module):  # type: ignore[misc]
    """Yan's ST-GCN, which names the action of a moving skeleton. Its graph is random too."""

    def __init__(self) -> None:
        super().__init__()
        widths = 3, *[64] * 4, *[128] * 3, *[256] * 3
        self.norm = nn.BatchNorm1d(3 * JOINTS)
        self.blocks = nn.Sequential(
            *(SkeletonBlock(*pair, is_first=n == 0) for n, pair in enumerate(pairwise(widths)))
        )
        self.head = nn.Linear(256, 400)

    def forward(self, joints: Any) -> Any:
        x = self.norm(joints.permute(0, 3, 1, 2).flatten(1, 2))
        x = x.unflatten(1, (JOINTS, 3)).permute(0, 2, 3, 1)
        return self.head(self.blocks(x).mean((2, 3)))


class ChannelNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(0.5 + torch.rand(width, 1, 1))
        self.shift = nn.Parameter(0.1 * torch.randn(width, 1, 1))

    def forward(self, x: Any) -> Any:
        centred = x - x.mean(1, keepdim=True)
        deviation = (centred.pow(2).mean(1, keepdim=True) + 1e-6).sqrt()
        return self.scale * (centred / deviation) + self.shift


class GatedBlock(nn.Module):  # type: ignore[misc]
    """In place of an activation, half of the channels multiply the other half."""

    def __init__(self, width: int) -> None:
        super().__init__()
        depthwise = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width)
        self.first = nn.Sequential(ChannelNorm(width), nn.Conv2d(width, 2 * width, 1), depthwise)
        self.second = nn.Sequential(ChannelNorm(width), nn.Conv2d(width, 2 * width, 1))
        self.attention, self.join, self.last = (nn.Conv2d(width, width, 1) for _ in range(3))
        self.beta, self.gamma = (nn.Parameter(torch.rand(width, 1, 1)) for _ in range(2))

    def forward(self, x: Any) -> Any:
        y = torch.mul(*self.first(x).chunk(2, 1))
        x = x + self.beta * self.join(y * self.attention(y.mean((2, 3), keepdim=True)))
        return x + self.gamma * self.last(torch.mul(*self.second(x).chunk(2, 1)))


class NafNet(nn.Module):  # type: ignore[misc]
    """Chen's NAFNet of width 32, which takes the noise out of a photograph."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> Any:
            return nn.Sequential(*(GatedBlock(width) for _ in range(depth)))

        self.stem, self.head = nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 3, 3, padding=1)
        self.encoders = nn.ModuleList(map(stage, widths, (2, 2, 4, 8)))
        self.downs = nn.ModuleList(nn.Conv2d(n, 2 * n, 2, 2) for n in widths)
        self.middle = stage(2 * widths[-1], 12)
        self.ups = nn.ModuleList(nn.Conv2d(2 * n, 4 * n, 1, bias=False) for n in widths[::-1])
        self.decoders = nn.ModuleList(stage(n, 2) for n in widths[::-1])

    def forward(self, pixel_values: Any) -> Any:
        x, levels = self.stem(pixel_values), []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            levels.append(encoder(x))
            x = down(levels[-1])
        x = self.middle(x)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(nn.functional.pixel_shuffle(up(x), 2) + levels.pop())
        return pixel_values + self.head(x)


class TriangleProduct(nn.Module):  # type: ignore[misc]
    """Updates each pair of residues from the other two sides of all its triangles."""

    def __init__(self, width: int, equation: str) -> None:
        super().__init__()
        self.equation, self.before, self.after = equation, nn.LayerNorm(width), nn.LayerNorm(width)
        self.left, self.right = (
            nn.Sequential(nn.Linear(width, 2 * width), nn.GLU()) for _ in range(2)
        )
        self.gate, self.join = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, pairs: Any) -> Any:
        x = self.before(pairs)
        sides = torch.einsum(self.equation, self.left(x), self.right(x))
        return self.gate(x).sigmoid() * self.join(self.after(sides))


class TriangleAttention(nn.Module):  # type: ignore[misc]
    """Each pair attends to those of its row, or of its column, with a bias from the third side."""

    def __init__(self, width: int, by_columns: bool) -> None:
        super().__init__()
        self.by_columns, self.norm = by_columns, nn.LayerNorm(width)
        self.split, self.third = nn.Linear(width, 3 * width, False), nn.Linear(width, 4, False)
        self.gate, self.join = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, pairs: Any) -> Any:
        x = self.norm(pairs.transpose(0, 1) if self.by_columns else pairs)
        heads = self.split(x).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        bias = self.third(x).permute(2, 0, 1)
        attended = nn.functional.scaled_dot_product_attention(*heads, attn_mask=bias)
        y = self.join(self.gate(x).sigmoid() * attended.transpose(1, 2).flatten(2))
        return y.transpose(0, 1) if self.by_columns else y


class Evoformer(nn.Module):  # type: ignore[misc]
    """Two blocks of the pair stack of Jumper's AlphaFold 2, for one protein."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.updates = nn.ModuleList()
        for _ in range(2):
            transition = nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
            self.updates += [
                TriangleProduct(width, "ikc,jkc->ijc"),
                TriangleProduct(width, "kic,kjc->ijc"),
                TriangleAttention(width, by_columns=False),
                TriangleAttention(width, by_columns=True),
                nn.Sequential(nn.LayerNorm(width), *transition),
            ]

    def forward(self, pairs: Any) -> Any:
        for update in self.updates:
            pairs = pairs + update(pairs)
        return pairs


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "stgcn": lambda: settled(StGcn(), {"joints": torch.randn(1, 3, 150, JOINTS)}),
    "nafnet": lambda: (NafNet(), image(128)),
    "evoformer": lambda: (Evoformer(), {"pairs": torch.randn(64, 64, 128)}),
}


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Iterator[Inputs]) -> None:
        self.samples = samples

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def export(name: str, folder: Path) -> None:
    """NAME-int8 is in the QDQ form, and comes with the network that it was made from."""
    is_quantized = name.endswith("-int8")
    path = folder / ("float.onnx" if is_quantized else "model.onnx")
    torch.manual_seed(0)
    with torch.no_grad():
        model, inputs = NETWORKS[name.removesuffix("-int8")]()
        write = partial(torch.onnx.export, model.eval(), (), kwargs=inputs, verbose=False)
        write(path)
        if name in TRANSFORMERS:
            write(folder / "attention.onnx", opset_version=ATTENTION_OPSET)
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    if is_quantized:
        # ONNX Runtime's fastest form. Without VNNI its sums saturate unless weights have 7 bits.
        quantization.quantize_static(
            path,
            folder / "model.onnx",
            Samples(iter([arrays])),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
        )
    np.savez(folder / "inputs.npz", **arrays)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
