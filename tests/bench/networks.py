"""usage: networks.py NAME FOLDER

Writes one network of the group `networks` as FOLDER/model.onnx, by PyTorch's exporter, and inputs
for it as FOLDER/inputs.npz. Those that name no published weights have random ones.

A transformer is also written as FOLDER/attention.onnx, whose Attention operators ONNX Runtime has a
kernel for. Its offline fusion tool finds no attention in these models, and makes them no faster.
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
TRANSFORMERS = ("vit", "minilm", "whisper", "segformer")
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


def unit(
    inputs: int, outputs: int, side: int = 1, stride: int = 1, activation: Any = nn.SiLU
) -> Any:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class CrossStage(nn.Module):  # type: ignore[misc]
    """YOLOv8's block C2f."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.first, self.last = unit(inputs, outputs), unit((2 + depth) * half, outputs)
        self.steps = nn.ModuleList(
            nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Any) -> Any:
        parts = list(self.first(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]) if self.residual else step(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):  # type: ignore[misc]
    """YOLOv8n, as far as each place's scores and its distances to the sides of a box."""

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, depth: int) -> Any:
            return nn.Sequential(
                unit(width // 2, width, 3, 2), CrossStage(width, width, depth, True)
            )

        def heads(outputs: int) -> Any:
            return nn.ModuleList(
                nn.Sequential(
                    unit(n, outputs, 3), unit(outputs, outputs, 3), nn.Conv2d(outputs, outputs, 1)
                )
                for n in (64, 128, 256)
            )

        self.fine = nn.Sequential(unit(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.middle, self.coarse = stage(128, 2), nn.Sequential(stage(256, 1), unit(256, 128))
        self.pooled = unit(512, 256)
        self.ups = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.shrinks = nn.ModuleList(unit(n, n, 3, 2) for n in (64, 128))
        self.downs = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.boxes, self.classes = heads(4 * 16), heads(80)

    def forward(self, pixel_values: Any) -> Any:
        fine = self.fine(pixel_values)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        coarse = self.pooled(torch.cat(pools, 1))
        doubled = partial(nn.functional.interpolate, scale_factor=2)
        middle = self.ups[0](torch.cat([doubled(coarse), middle], 1))
        levels = [self.ups[1](torch.cat([doubled(middle), fine], 1))]
        for shrink, down, beside in zip(self.shrinks, self.downs, (middle, coarse), strict=True):
            levels.append(down(torch.cat([shrink(levels[-1]), beside], 1)))
        bins, scores = (
            torch.cat([head(x).flatten(2) for head, x in zip(heads, levels, strict=True)], 2)
            for heads in (self.boxes, self.classes)
        )
        distances = (bins.unflatten(1, (4, 16)).softmax(2) * torch.arange(16.0)[:, None]).sum(2)
        return distances, scores.sigmoid()


class Crnn(nn.Module):  # type: ignore[misc]
    """Shi, Bai and Yao's reader of a line of text: convolutions, and then LSTMs both ways."""

    def __init__(self) -> None:
        super().__init__()
        layer = partial(unit, side=3, activation=nn.ReLU)
        self.features = nn.Sequential(
            *(layer(1, 64), nn.MaxPool2d(2), layer(64, 128), nn.MaxPool2d(2)),
            *(layer(128, 256), layer(256, 256), nn.MaxPool2d((2, 1))),
            *(layer(256, 512), layer(512, 512), nn.MaxPool2d((2, 1))),
            *(nn.Conv2d(512, 512, 2), nn.BatchNorm2d(512), nn.ReLU()),
        )
        self.context = nn.LSTM(512, 256, num_layers=2, bidirectional=True)
        self.letters = nn.Linear(512, 37)

    def forward(self, pixel_values: Any) -> Any:
        columns = self.features(pixel_values).squeeze(2).permute(2, 0, 1)
        return self.letters(self.context(columns)[0])


def segformer_b0() -> tuple[Any, Inputs]:
    config = transformers.SegformerConfig(num_labels=150)
    return settled(transformers.SegformerForSemanticSegmentation(config), image(320))


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "yolo": lambda: settled(Yolo(), image(416)),
    "segformer": segformer_b0,
    "crnn": lambda: settled(Crnn(), {"pixel_values": torch.randn(1, 1, 32, 256)}),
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
