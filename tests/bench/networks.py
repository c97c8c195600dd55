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


def mobilevit() -> tuple[Any, Inputs]:
    """Mehta's MobileViT-S."""
    config = transformers.MobileViTConfig(num_labels=1000)
    return settled(transformers.MobileViTForImageClassification(config), image(256))


def delayed(inputs: int, outputs: int, taps: int = 1, dilation: int = 1) -> Any:
    convolution = nn.Conv1d(inputs, outputs, taps, 1, taps // 2 * dilation, dilation)
    return nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm1d(outputs))


class Res2Block(nn.Module):  # type: ignore[misc]
    """With squeeze and excitation."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.first, self.last = delayed(width, width), delayed(width, width)
        self.scales = nn.ModuleList(delayed(width // 8, width // 8, 3, dilation) for _ in range(7))
        self.gate = nn.Sequential(
            nn.Conv1d(width, 128, 1), nn.ReLU(), nn.Conv1d(128, width, 1), nn.Sigmoid()
        )

    def forward(self, x: Any) -> Any:
        parts = list(self.first(x).chunk(8, 1))
        for n, scale in enumerate(self.scales, 1):
            parts[n] = scale(parts[n] + parts[n - 1] if n > 1 else parts[n])
        y = self.last(torch.cat(parts, 1))
        return x + y * self.gate(y.mean(2, keepdim=True))


def moments(x: Any, weights: Any) -> Any:
    mean = (weights * x).sum(2, keepdim=True)
    variance = (weights * (x - mean) ** 2).sum(2, keepdim=True)
    return torch.cat([mean, variance.clamp(min=1e-12).sqrt()], 1)


class Ecapa(nn.Module):  # type: ignore[misc]
    """Desplanques's ECAPA-TDNN with 512 channels, which gives the embedding of a speaker."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.merge = delayed(80, 512, 5), delayed(1536, 1536)
        self.blocks = nn.ModuleList(Res2Block(512, dilation) for dilation in (2, 3, 4))
        self.attention = nn.Sequential(
            delayed(3 * 1536, 128), nn.Tanh(), nn.Conv1d(128, 1536, 1), nn.Softmax(2)
        )
        self.head = nn.Sequential(nn.BatchNorm1d(3072), nn.Conv1d(3072, 192, 1))

    def forward(self, features: Any) -> Any:
        levels, frames = [self.stem(features)], features.shape[2]
        for block in self.blocks:
            levels.append(block(levels[-1]))
        x = self.merge(torch.cat(levels[1:], 1))
        context = moments(x, 1 / frames).expand(-1, -1, frames)
        return self.head(moments(x, self.attention(torch.cat([x, context], 1))))


def perceptron(width: int, hidden: int) -> Any:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


class MixerBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.patches, self.channels = perceptron(patches, width // 2), perceptron(width, 4 * width)

    def forward(self, x: Any) -> Any:
        x = x + self.patches(self.first_norm(x).transpose(1, 2)).transpose(1, 2)
        return x + self.channels(self.second_norm(x))


class Mixer(nn.Module):  # type: ignore[misc]
    """Tolstikhin's MLP-Mixer S/16."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 512, 16, 16), nn.Linear(512, 1000)
        self.blocks = nn.Sequential(*(MixerBlock(196, 512) for _ in range(8)), nn.LayerNorm(512))

    def forward(self, pixel_values: Any) -> Any:
        return self.head(self.blocks(self.stem(pixel_values).flatten(2).transpose(1, 2)).mean(1))


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "mobilevit": mobilevit,
    "ecapa": lambda: settled(Ecapa(), {"features": torch.randn(1, 80, 400)}),
    "mixer": lambda: (Mixer(), image()),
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
