"""scripts/convert_checkpoint.py, on checkpoints that are built from the tiny model without PyTorch.

usage: convert_checkpoint_test.py GPT_PROGRAM
"""

import json
import pickle
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parent / "data"
TINY = DATA / "tiny"
SCRIPT = DATA.parents[2] / "scripts/convert_checkpoint.py"
CONFIG = json.loads((TINY / "config.json").read_text(encoding="utf-8"))
HEADS = f"--heads={CONFIG['n_head']}"
EMBEDDING, OUTPUT = "transformer.wte.weight", "lm_head.weight"
NORM = "transformer.ln_f.weight"


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    data: bytes
    storage: str = "FloatStorage"


def floats(data: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(data) // 4}f", data)


def read_safetensors(path: Path) -> dict[str, Tensor]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: Tensor(tuple(entry["shape"]), data[start:][slice(*entry["data_offsets"])])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def tiny_state() -> dict[str, Tensor]:
    """The tiny model as nn.Linear layers hold it, with a tied output."""
    state = read_safetensors(TINY / "model.safetensors")
    for name, tensor in state.items():
        if ".h." in name and len(tensor.shape) == 2:
            values, columns = floats(tensor.data), tensor.shape[1]
            moved = [value for column in range(columns) for value in values[column::columns]]
            state[name] = Tensor(tensor.shape[::-1], struct.pack(f"<{len(moved)}f", *moved))
    return state | {OUTPUT: state[EMBEDDING]}


def named(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def pickled(value: Any, storages: list[bytes]) -> bytes:
    """The instructions that build the value, as torch.save writes them. Bytes pass through."""

    def each(*items: Any) -> bytes:
        return pickle.MARK + b"".join(pickled(item, storages) for item in items)

    if isinstance(value, dict):
        items = each(*(part for item in value.items() for part in item))
        empty = named("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
        return empty + items + pickle.SETITEMS
    if isinstance(value, Tensor):
        if value.data not in storages:
            storages.append(value.data)
        key = str(storages.index(value.data))
        storage = each("storage", named("torch", value.storage), key, "cpu", 0) + pickle.TUPLE
        strides = (*value.shape[1:], 1)
        arguments = each(storage + pickle.BINPERSID, 0, value.shape, strides, False, {})
        rebuild = named("torch._utils", "_rebuild_tensor_v2")
        return rebuild + arguments + pickle.TUPLE + pickle.REDUCE
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


class Conversion(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.checkpoint, self.output = self.folder / "ckpt.pt", self.folder / "model"

    def save(self, contents: Any) -> None:
        storages: list[bytes] = []
        with zipfile.ZipFile(self.checkpoint, "w") as archive:
            archive.writestr("ckpt/data.pkl", b"\x80\x02" + pickled(contents, storages) + b".")
            for key, data in enumerate(storages):
                archive.writestr(f"ckpt/data/{key}", data)

    def run_script(self, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-B", str(SCRIPT), str(self.checkpoint), str(self.output)]
        command += [f"--tokenizer={TINY}", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def convert(self, contents: Any, *flags: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
        self.save(contents)
        outcome = self.run_script(*flags)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        config = json.loads((self.output / "config.json").read_text(encoding="utf-8"))
        return config, read_safetensors(self.output / "model.safetensors")

    def assert_refused(self, message: str, *flags: str) -> None:
        before = sorted(self.folder.rglob("*"))
        outcome = self.run_script(*flags)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn(message, outcome.stderr)
        self.assertNotIn("Traceback", outcome.stderr)
        self.assertEqual(sorted(self.folder.rglob("*")), before)

    def test_the_tokenizer_keeps_its_settings(self) -> None:
        tokenizer = self.folder / "tokenizer"
        tokenizer.mkdir()
        files = {
            "tokenizer.json": (TINY / "tokenizer.json").read_bytes(),
            "tokenizer_config.json": b'{"add_prefix_space": true}',
        }
        for name, contents in files.items():
            (tokenizer / name).write_bytes(contents)
        self.convert(tiny_state(), HEADS, f"--tokenizer={tokenizer}")
        self.assertEqual({name: (self.output / name).read_bytes() for name in files}, files)

    def test_the_program_continues_a_converted_model_as_the_reference_does(self) -> None:
        self.convert(tiny_state(), HEADS, "--gelu=tanh")
        expected = json.loads((DATA / "expected.json").read_text(encoding="utf-8"))
        command = [sys.argv[1], "--model", str(self.output), "--prompt", expected["prompt"]]
        outcome = subprocess.run([*command, "--temperature=0"], capture_output=True, check=True)
        self.assertEqual(outcome.stdout.decode(), expected["greedy_text"])

    def test_nanogpt_compiled_and_without_biases(self) -> None:
        state = {f"_orig_mod.{k}": v for k, v in tiny_state().items() if not k.endswith(".bias")}
        model_args = {
            "n_head": CONFIG["n_head"],
            "block_size": CONFIG["n_positions"],
            "bias": False,
        }
        config, tensors = self.convert({"model": state, "model_args": model_args, "iter_num": 7})
        wanted = read_safetensors(TINY / "model.safetensors")
        for name, tensor in wanted.items():
            if name.endswith(".bias"):
                wanted[name] = replace(tensor, data=bytes(len(tensor.data)))
        self.assertEqual(tensors, wanted)
        self.assertEqual(config.pop("activation_function"), "gelu")
        self.assertEqual(config, {key: CONFIG[key] for key in config})

    def test_mingpt_untied_and_with_masks(self) -> None:
        state = tiny_state()
        state[OUTPUT] = replace(state[OUTPUT], data=state[OUTPUT].data[4:] + bytes(4))
        state["transformer.h.0.attn.bias"] = Tensor((1, 1), b"\1", "BoolStorage")
        config, tensors = self.convert(state, HEADS)
        wanted = read_safetensors(TINY / "model.safetensors") | {OUTPUT: state[OUTPUT]}
        self.assertEqual(tensors, wanted)
        self.assertEqual(config["activation_function"], "gelu_new")
        self.assertFalse(config["tie_word_embeddings"])

    def test_half_precision_is_widened(self) -> None:
        width, bias = CONFIG["n_embd"], "transformer.ln_f.bias"
        state = tiny_state()
        state[NORM] = Tensor((width,), b"\x01\xbe" * width, "HalfStorage")
        state[bias] = Tensor((width,), b"\x21\x40" * width, "BFloat16Storage")
        _, tensors = self.convert(state, HEADS)
        self.assertEqual(floats(tensors[NORM].data), (-1.5 - 2**-10,) * width)
        self.assertEqual(floats(tensors[bias].data), (2.5 + 2**-6,) * width)

    def test_a_forbidden_callable_is_not_called(self) -> None:
        marker = pickled((str(self.folder / "marker"),), [])
        self.save({"model": named("os", "mkdir") + marker + pickle.REDUCE})
        self.assert_refused("it names 'os.mkdir'")

    def test_other_models_are_refused(self) -> None:
        state = tiny_state()
        norm, width = state[NORM], CONFIG["n_embd"]
        few_tokens = Tensor((65, width), bytes(4 * 65 * width))
        cases = [
            ([1], "neither a state_dict"),
            ({"epoch": 3}, "'epoch' is not a tensor"),
            ({"tok_emb.weight": norm}, "it has no transformer.wte.weight"),
            (state | {"lm_head.bias": norm}, "no place for the tensor 'lm_head.bias'"),
            (state | {NORM: replace(norm, shape=(5,))}, f"the shape [5], not [{width}]"),
            (state | {NORM: replace(norm, data=norm.data[4:])}, "reaches beyond its storage"),
            (state | {NORM: replace(norm, storage="DoubleStorage")}, "only f32, f16 and bf16"),
            (state | {EMBEDDING: few_tokens, OUTPUT: few_tokens}, "it has 65 tokens"),
            ({k: v for k, v in state.items() if k != NORM}, f"{NORM} is missing"),
            ({"model": state, "model_args": {"n_layer": 9}}, "n_layer = 9, but the tensors give"),
            ({"model": state, "model_args": {"rope": True}}, "'rope', which is not supported"),
            (pickle.REDUCE, "its pickle is damaged"),
        ]
        for contents, message in cases:
            with self.subTest(message):
                self.save(contents)
                self.assert_refused(message, HEADS)

    def test_wrong_files_and_flags_are_refused(self) -> None:
        self.assert_refused("No such file")
        self.save(tiny_state())
        self.assert_refused("give --heads")
        self.assert_refused("cannot be divided among 5 heads", "--heads=5")
        self.assert_refused("tokenizer.json", HEADS, f"--tokenizer={self.folder}")
        self.checkpoint.write_bytes(self.checkpoint.read_bytes()[:1000])
        self.assert_refused("not a whole zip file")
        self.output.mkdir()
        self.assert_refused("already exists")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
