"""usage: networks.py NAME FOLDER

Writes one network of the group `networks` as FOLDER/model.onnx, by PyTorch's exporter, and inputs
for it as FOLDER/inputs.npz. Those that name no published weights have random ones.

A network in TRANSFORMERS is also written as FOLDER/attention.onnx, whose Attention operators ONNX
Runtime has a kernel for. Its offline fusion tool finds no attention in these models, and makes them
no faster.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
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


def normalized(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def rectified(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> Any:
    return normalized(inputs, outputs, side, stride).append(nn.ReLU())


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, *layers: Any, shortcut: Any = None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()
        nn.init.constant_(layers[-1][1].weight, 0.3)  # At 1, random blocks amplify roundings.

    def forward(self, x: Any) -> Any:
        return (self.layers(x) + self.shortcut(x)).relu()


class Exchange(nn.Module):  # type: ignore[misc]
    """Four blocks at each resolution. Then each of the first `kept` gains all the others."""

    def __init__(self, widths: tuple[int, ...], kept: int) -> None:
        super().__init__()

        def link(i: int, j: int) -> Any:
            old, new = widths[i], widths[j]
            if i == j:
                return nn.Identity()
            if i > j:
                return normalized(old, new, 1).append(nn.Upsample(scale_factor=2 ** (i - j)))
            halvings = (rectified(old, old, stride=2) for _ in range(j - i - 1))
            return nn.Sequential(*halvings, normalized(old, new, stride=2))

        self.branches = nn.ModuleList(
            nn.Sequential(*(Residual(rectified(n, n), normalized(n, n)) for _ in range(4)))
            for n in widths
        )
        self.links = nn.ModuleList(
            nn.ModuleList(link(i, j) for i in range(len(widths))) for j in range(kept)
        )

    def forward(self, levels: list[Any]) -> list[Any]:
        levels = [branch(x) for branch, x in zip(self.branches, levels, strict=True)]
        return [
            reduce(torch.add, (link(x) for link, x in zip(links, levels, strict=True))).relu()
            for links in self.links
        ]


class HrNet(nn.Module):  # type: ignore[misc]
    """Sun's HRNet-W32, which gives a heat map for each of a person's 17 joints."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()
        self.stem = nn.Sequential(rectified(3, 64, stride=2), rectified(64, 64, stride=2))
        for n in (64, 256, 256, 256):
            layers = rectified(n, 64, 1), rectified(64, 64), normalized(64, 256, 1)
            self.stem.append(Residual(*layers, shortcut=normalized(n, 256, 1) if n == 64 else None))
        self.finest, self.head = rectified(256, widths[0]), nn.Conv2d(widths[0], 17, 1)
        self.coarser = nn.ModuleList(
            rectified(old, new, stride=2)
            for old, new in zip((256, *widths[1:-1]), widths[1:], strict=True)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(Exchange(widths[:count], kept) for kept in stage))
            for count, stage in enumerate(([2], [3, 3, 3, 3], [4, 4, 1]), 2)
        )

    def forward(self, pixel_values: Any) -> Any:
        x = self.stem(pixel_values)
        levels = [self.finest(x)]
        for coarser, stage in zip(self.coarser, self.stages, strict=True):
            levels = stage([*levels, coarser(x)])
            x = levels[-1]
        return self.head(x)


class PatchTst(nn.Module):  # type: ignore[misc]
    """Nie's PatchTST, which forecasts 96 steps of each of a weather station's 21 series."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.PatchTSTConfig(
            num_input_channels=21,
            context_length=512,
            prediction_length=96,
            patch_length=16,
            patch_stride=8,
            d_model=128,
            num_attention_heads=16,
            ffn_dim=256,
            pooling_type=None,
        )
        self.model = transformers.PatchTSTForPrediction(config)

    def forward(self, past_values: Any) -> Any:
        return self.model(past_values).prediction_outputs


def perceptron(*widths: int) -> Any:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class MeshGraphNet(nn.Module):  # type: ignore[misc]
    """Pfaff's MeshGraphNet, which steps a flow by 15 rounds of messages along a mesh's edges."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()

        def update(inputs: int) -> Any:
            return perceptron(inputs, width, width, width).append(nn.LayerNorm(width))

        self.of_nodes, self.of_edges = update(11), update(3)
        self.edge_updates = nn.ModuleList(update(3 * width) for _ in range(15))
        self.node_updates = nn.ModuleList(update(2 * width) for _ in range(15))
        self.head = perceptron(width, width, width, 2)

    def forward(self, nodes: Any, edges: Any, senders: Any, receivers: Any) -> Any:
        nodes, edges = self.of_nodes(nodes), self.of_edges(edges)
        targets = receivers[:, None].expand_as(edges)
        for on_edges, on_nodes in zip(self.edge_updates, self.node_updates, strict=True):
            messages = on_edges(torch.cat([nodes[senders], nodes[receivers], edges], 1))
            received = torch.zeros_like(nodes).scatter_add(0, targets, messages)
            nodes, edges = nodes + on_nodes(torch.cat([nodes, received], 1)), edges + messages
        return self.head(nodes)


def mesh(rows: int, columns: int) -> Inputs:
    """A grid of triangles, with each edge in both directions."""
    n = torch.arange(rows * columns).reshape(rows, columns)
    first = torch.cat([n[1:].flatten(), n[:, 1:].flatten(), n[1:, 1:].flatten()])
    second = torch.cat([n[:-1].flatten(), n[:, :-1].flatten(), n[:-1, :-1].flatten()])
    return {
        "nodes": torch.randn(rows * columns, 11),
        "edges": torch.randn(2 * len(first), 3),
        "senders": torch.cat([first, second]),
        "receivers": torch.cat([second, first]),
    }


NETWORKS: dict[str, Callable[[], tuple[Any, Inputs]]] = {
    "resnet18": resnet18,
    "resnet50": lambda: classifier("microsoft/resnet-50"),
    "mobilenetv2": mobilenet_v2,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "minilm": minilm,
    "whisper": whisper_encoder,
    "unet": lambda: settled(UNet(), image(256)),
    "hrnet": lambda: settled(HrNet(), {"pixel_values": torch.randn(1, 3, 256, 192)}),
    "patchtst": lambda: settled(PatchTst(), {"past_values": torch.randn(2, 512, 21)}),
    "meshgraphnet": lambda: (MeshGraphNet(), mesh(16, 40)),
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
