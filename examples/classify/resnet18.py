"""usage: resnet18.py MODEL.safetensors CONFIG.json FOLDER

Writes FOLDER/network.onnx from timm's weights of ResNet-18, as an exporter would, and
FOLDER/labels.txt from the `id2label` of any ImageNet model. This spares the example PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

SIDE, CLASSES = 224, 1000
EPSILON = 1e-5


class ResNet:
    def __init__(self, weights: Path) -> None:
        self.weights = load_file(weights)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def add(self, operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, name: str, array: Any) -> str:
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def convolve(self, x: str, layer: str, normalization: str, stride: int) -> str:
        """The batch normalization is folded into the convolution's weights."""
        scale, bias, mean, variance = (
            self.weights[f"{normalization}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = scale / np.sqrt(variance + EPSILON)
        taps = self.weights[f"{layer}.weight"] * factor.reshape(-1, 1, 1, 1)
        inputs = (
            self.constant(f"{layer}.w", taps),
            self.constant(f"{layer}.b", bias - mean * factor),
        )
        pads = [taps.shape[2] // 2] * 4
        return self.add("Conv", layer, x, *inputs, strides=[stride] * 2, pads=pads)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride)
        y = self.convolve(self.add("Relu", f"{name}.relu", y), f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", name, self.add("Add", f"{name}.add", x, y))

    def model(self) -> onnx.ModelProto:
        x = self.add("Relu", "relu", self.convolve("image", "conv1", "bn1", 2))
        x = self.add("MaxPool", "pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer in range(1, 5):
            x = self.block(x, f"layer{layer}.0", 1 if layer == 1 else 2)
            x = self.block(x, f"layer{layer}.1", 1)
        x = self.add("Flatten", "features", self.add("GlobalAveragePool", "average", x))
        head = (self.constant(name, self.weights[name]) for name in ("fc.weight", "fc.bias"))
        self.add("Gemm", "logits", x, *head, transB=1)
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, SIDE, SIDE])
        logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, CLASSES])
        graph = helper.make_graph(self.nodes, "resnet18", [image], [logits], self.initializers)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])


def main() -> None:
    weights, config, folder = map(Path, sys.argv[1:])
    labels = json.loads(config.read_text())["id2label"]
    (folder / "labels.txt").write_text("".join(f"{labels[str(i)]}\n" for i in range(CLASSES)))
    onnx.save(ResNet(weights).model(), folder / "network.onnx")


if __name__ == "__main__":
    main()
