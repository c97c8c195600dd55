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
TRANSFORMERS = ("vit", "minilm", "whisper", "pythia")
ATTENTION_OPSET = 23  # the first with that operator


def image(side: int = 224) -> Inputs:
    return {"pixel_values": torch.randn(1, 3, side, side)}


def settled(model: Any, inputs: Inputs) -> tuple[Any, Inputs]:
    """Fits the batch normalizations to random weights, which would otherwise let values vanish."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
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


def rectified(inputs: int, outputs: int, side: int = 1, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def depthwise(width: int, stride: int) -> Any:
    convolution = nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width))


class ShuffleUnit(nn.Module):  # type: ignore[misc]
    """One that changes the width also halves the picture."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, self.halves = outputs // 2, inputs != outputs
        first, stride = (inputs, 2) if self.halves else (half, 1)
        left = [depthwise(inputs, 2), rectified(inputs, half)] if self.halves else []
        self.left = nn.Sequential(*left)
        self.right = nn.Sequential(
            rectified(first, half), depthwise(half, stride), rectified(half, half)
        )

    def forward(self, x: Any) -> Any:
        left, right = (x, x) if self.halves else x.chunk(2, 1)
        joined = torch.cat([self.left(left), self.right(right)], 1)
        return joined.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)


class ShuffleNet(nn.Module):  # type: ignore[misc]
    """Ma's second version, at its standard width."""

    def __init__(self) -> None:
        super().__init__()
        widths = [116] * 4 + [232] * 8 + [464] * 4
        self.features = nn.Sequential(
            rectified(3, 24, 3, 2),
            nn.MaxPool2d(3, 2, 1),
            *map(ShuffleUnit, (24, *widths), widths),
            rectified(widths[-1], 1024),
        )
        self.head = nn.Linear(1024, 1000)

    def forward(self, pixel_values: Any) -> Any:
        return self.head(self.features(pixel_values).mean((2, 3)))


def mirrored(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> Any:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, padding_mode="reflect")


def normalized(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> Any:
    convolution = mirrored(inputs, outputs, side, stride)
    return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True))


class StyleTransfer(nn.Module):  # type: ignore[misc]
    """Johnson's, with instance normalization, and with resizing before the last convolutions."""

    def __init__(self) -> None:
        super().__init__()
        relu, double = nn.ReLU(), nn.Upsample(scale_factor=2)
        self.encoder = nn.Sequential(
            normalized(3, 32, 9),
            relu,
            normalized(32, 64, stride=2),
            relu,
            normalized(64, 128, stride=2),
            relu,
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(normalized(128, 128), relu, normalized(128, 128)) for _ in range(5)
        )
        self.decoder = nn.Sequential(
            double, normalized(128, 64), relu, double, normalized(64, 32), relu, mirrored(32, 3, 9)
        )

    def forward(self, pixel_values: Any) -> Any:
        x = self.encoder(pixel_values)
        for block in self.blocks:
            x = x + block(x)
        return self.decoder(x)


def pythia() -> tuple[Any, Inputs]:
    """Biderman's Pythia-70M, which reads a prompt and gives the logits at each position."""
    config = transformers.GPTNeoXConfig(
        vocab_size=50_304,
        hidden_size=512,
        num_hidden_layers=6,
        num_attention_heads=8,
        intermediate_size=2048,
        use_cache=False,
    )
    tokens = torch.randint(config.vocab_size, (1, TOKENS))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    return transformers.GPTNeoXForCausalLM(config), inputs


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "shufflenet": lambda: settled(ShuffleNet(), image()),
    "style": lambda: (StyleTransfer(), image()),
    "pythia": pythia,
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
