"""Models from both of PyTorch's exporters. It is skipped without PyTorch and onnxscript."""

import tempfile
import unittest
import warnings
from pathlib import Path

import onnxscript  # noqa: F401 (the newer exporter needs it)
import torch
from torch import nn

import libsched.onnx
from onnx_support import assert_outputs


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6()),
            *(nn.Conv2d(8, 8, 3, padding=1, groups=8, padding_mode="reflect"), nn.GroupNorm(2, 8)),
            *(nn.SiLU(), nn.MaxPool2d(2), nn.Upsample(scale_factor=2, mode="bilinear")),
        )
        self.up, self.head = nn.ConvTranspose2d(8, 4, 2, 2), nn.Linear(7, 5)

    def forward(self, x):
        return self.head(torch.cat([x, self.up(self.down(x))], 1).mean((2, 3))).softmax(-1)


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 16), nn.Embedding(32, 16)
        self.norm, self.qkv, self.head = nn.LayerNorm(16), nn.Linear(16, 48), nn.Linear(16, 7)

    def forward(self, x):
        batch, length = x.shape
        x = self.words(x) + self.places(torch.arange(length))
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 2, 8).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.head(nn.functional.gelu(x + mixed.transpose(1, 2).flatten(2)))[:, -1]


class Series(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 5, batch_first=True)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


class ExportersTest(unittest.TestCase):
    def check(self, model, axes, *inputs):
        """It is exported with the first input, and with `axes` as named dimensions."""
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "model.onnx")
        older = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": axes}}
        newer = {"dynamic_shapes": [axes], "verbose": False}
        for options in older, newer, newer | {"opset_version": 23}:
            with self.subTest(options), warnings.catch_warnings(action="ignore"):
                torch.onnx.export(model.eval(), inputs[:1], path, **options)
                prepared = libsched.onnx.prepare(path)
                for x in inputs:
                    assert_outputs(prepared.run([x.numpy()]), [model(x).detach().numpy()])

    def test_images(self):
        self.check(Images(), {0: "batch"}, torch.randn(2, 3, 16, 12), torch.randn(3, 3, 16, 12))

    def test_text(self):
        tokens = torch.randint(50, (2, 9)), torch.randint(50, (1, 14))
        self.check(Text(), {0: "batch", 1: "length"}, *tokens)

    def test_series(self):
        self.check(Series(), {0: "batch"}, torch.randn(2, 6, 3), torch.randn(3, 6, 3))


if __name__ == "__main__":
    torch.manual_seed(0)
    unittest.main()
