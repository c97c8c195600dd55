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
TRANSFORMERS = ("vit", "minilm", "whisper")
ATTENTION_OPSET = 23  # the first with that operator


def image(side: int = 224) -> Inputs:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def settled(model: Any, inputs: Inputs) -> tuple[Any, Inputs]:
    """Fits the batch normalizations to random weights, which would otherwise let values vanish."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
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


def pointwise(*widths: int) -> Any:
    return nn.Sequential(
        *(
            nn.Sequential(nn.Conv1d(inputs, outputs, 1), nn.BatchNorm1d(outputs), nn.ReLU())
            for inputs, outputs in pairwise(widths)
        )
    )


class Pooled(nn.Module):  # type: ignore[misc]
    """One vector for a whole cloud, from the greatest of each feature of its points."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.each = pointwise(inputs, 64, 128, 1024)
        # Random clouds have much the same maxima, so a normalization here would magnify rounding.
        self.head = nn.Sequential(
            nn.Linear(1024, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, outputs)
        )

    def forward(self, x: Any) -> Any:
        return self.head(self.each(x).amax(2))


def aligned(x: Any, change: Any) -> Any:
    width = x.shape[1]
    return (torch.eye(width) + change.reshape(-1, width, width)) @ x


class PointNet(nn.Module):  # type: ignore[misc]
    """Qi's classifier of clouds of points, with both of its learned transforms."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = Pooled(3, 3 * 3), Pooled(64, 64 * 64)
        self.features, self.classes = pointwise(3, 64, 64), Pooled(64, 40)

    def forward(self, points: Any) -> Any:
        x = self.features(aligned(points, self.first(points)))
        return self.classes(aligned(x, self.second(x)))


def clip_layer(inputs: int, outputs: int, taps: Any = 1, stride: int = 1, groups: int = 1) -> Any:
    """The stride is in space alone."""
    padding = tuple(n // 2 for n in np.broadcast_to(taps, 3).tolist())
    convolution = nn.Conv3d(inputs, outputs, taps, (1, stride, stride), padding, 1, groups, False)
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs))


class ClipBlock(nn.Module):  # type: ignore[misc]
    """Every other one of a stage has squeeze and excitation, and the first halves the frames."""

    def __init__(self, inputs: int, outputs: int, place: int) -> None:
        super().__init__()
        inner, stride = outputs * 9 // 4, 1 if place else 2
        narrow = max(8, (inner // 16 + 7) // 8 * 8)
        self.first = nn.Sequential(
            clip_layer(inputs, inner), nn.ReLU(), clip_layer(inner, inner, 3, stride, inner)
        )
        gate = nn.Conv3d(inner, narrow, 1), nn.ReLU(), nn.Conv3d(narrow, inner, 1), nn.Sigmoid()
        self.gate = None if place % 2 else nn.Sequential(*gate)
        self.last = nn.Sequential(nn.SiLU(), clip_layer(inner, outputs))
        self.shortcut = nn.Identity() if place else clip_layer(inputs, outputs, 1, stride)

    def forward(self, x: Any) -> Any:
        y = self.first(x)
        if self.gate is not None:
            y = y * self.gate(y.mean((2, 3, 4), keepdim=True))
        return (self.shortcut(x) + self.last(y)).relu()


class X3d(nn.Module):  # type: ignore[misc]
    """Feichtenhofer's X3D-XS, which names the action in four frames of video."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Conv3d(3, 24, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False)
        layers = [stem, clip_layer(24, 24, (5, 1, 1), groups=24), nn.ReLU()]
        for inputs, outputs, depth in (24, 24, 3), (24, 48, 5), (48, 96, 11), (96, 192, 7):
            layers += [ClipBlock(outputs if n else inputs, outputs, n) for n in range(depth)]
        self.body = nn.Sequential(*layers, clip_layer(192, 432), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(432, 2048), nn.ReLU(), nn.Linear(2048, 400))

    def forward(self, clip: Any) -> Any:
        return self.head(self.body(clip).mean((2, 3, 4)))


def modulated(x: Any, shift: Any, scale: Any) -> Any:
    return nn.functional.layer_norm(x, x.shape[-1:], eps=1e-6) * (1 + scale) + shift


class DiffusionBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.controls = nn.Linear(width, 6 * width)
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        )

    def forward(self, x: Any, condition: Any) -> Any:
        controls = self.controls(condition).chunk(6, 2)
        heads = self.split(modulated(x, *controls[:2])).unflatten(2, (3, -1, 64))
        attended = nn.functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        x = x + controls[2] * self.join(attended.transpose(1, 2).flatten(2))
        return x + controls[5] * self.perceptron(modulated(x, *controls[3:5]))


class Dit(nn.Module):  # type: ignore[misc]
    """Peebles's diffusion transformer DiT-S/2, for one step of one latent image."""

    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.stem, self.places = nn.Conv2d(4, width, 2, 2), nn.Parameter(torch.randn(256, width))
        self.time = nn.Sequential(nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width))
        self.labels = nn.Embedding(1000, width)
        self.blocks = nn.ModuleList(DiffusionBlock(width) for _ in range(12))
        self.controls, self.head = nn.Linear(width, 2 * width), nn.Linear(width, 8 * 2 * 2)

    def forward(self, latent: Any, step: Any, label: Any) -> Any:
        angles = step[:, None] * 1e4 ** (torch.arange(128) / -128)
        time = self.time(torch.cat([angles.cos(), angles.sin()], 1))
        condition = nn.functional.silu(time + self.labels(label))[:, None]
        x = self.stem(latent).flatten(2).transpose(1, 2) + self.places
        for block in self.blocks:
            x = block(x, condition)
        x = self.head(modulated(x, *self.controls(condition).chunk(2, 2)))
        return nn.functional.pixel_shuffle(x.transpose(1, 2).unflatten(2, (16, 16)), 2)


def dit() -> tuple[Any, Inputs]:
    latent, step, label = torch.randn(1, 4, 32, 32), torch.tensor([250.0]), torch.tensor([207])
    return Dit(), {"latent": latent, "step": step, "label": label}


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "pointnet": lambda: settled(PointNet(), {"points": torch.randn(1, 3, 4096)}),
    "x3d": lambda: settled(X3d(), {"clip": torch.randn(1, 3, 4, 160, 160)}),
    "dit": dit,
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
