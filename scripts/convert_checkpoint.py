#!/usr/bin/env python3
"""Converts a minGPT or nanoGPT checkpoint to a GPT-2 model folder, running no code from it."""

import argparse
import json
import math
import re
import shutil
import struct
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from torch_checkpoint import Checkpoint, CheckpointError, Tensor

ACTIVATIONS = {"exact": "gelu", "tanh": "gelu_new"}
# What torch.compile and DistributedDataParallel put before names.
WRAPPERS = re.compile(r"^(_orig_mod\.|module\.)+")
CAUSAL_MASK = re.compile(r"transformer\.h\.\d+\.attn\.bias")
EMBEDDING, OUTPUT = "transformer.wte.weight", "lm_head.weight"
# A model with this many more tokens than its tokenizer is not merely padded.
PADDING_LIMIT = 1024
# These can change how tokenizer.json is read, so they go with it.
TOKENIZER_COMPANIONS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")

Json = dict[str, Any]
Shape = tuple[int, ...]
Weights = dict[str, Tensor]


def find_weights(contents: object) -> tuple[Weights, Json]:
    """The tensors by name, and nanoGPT's model_args if there are any."""
    if not isinstance(contents, dict):
        raise CheckpointError("it holds neither a state_dict nor a dictionary with one as 'model'")
    state, model_args = contents.get("model", contents), contents.get("model_args", {})
    if not isinstance(state, dict) or not isinstance(model_args, dict):
        raise CheckpointError("its 'model' and 'model_args' must be dictionaries")
    weights: Weights = {}
    for key, tensor in state.items():
        if not isinstance(tensor, Tensor):
            raise CheckpointError(
                f"{key!a} is not a tensor; save a state_dict, alone or as 'model'"
            )
        name = WRAPPERS.sub("", str(key))
        if not CAUSAL_MASK.fullmatch(name):
            weights[name] = tensor
    return weights, model_args


def matrix_shape(weights: Weights, name: str) -> Shape:
    if name not in weights:
        raise CheckpointError(f"it has no {name}, so it is not laid out as minGPT or nanoGPT are")
    shape = weights[name].shape
    if len(shape) != 2 or 0 in shape:
        raise CheckpointError(f"{name} has the shape {list(shape)}, but must be a matrix")
    return shape


def find_sizes(weights: Weights, model_args: Json, heads: int | None) -> Json:
    vocabulary, width = matrix_shape(weights, EMBEDDING)
    heads = model_args.get("n_head") if heads is None else heads
    if heads is None:
        raise CheckpointError("it does not record the number of attention heads; give --heads")
    if type(heads) is not int or heads < 1 or width % heads != 0:
        raise CheckpointError(f"a width of {width} cannot be divided among {heads!a} heads")
    sizes = {
        "vocab_size": vocabulary,
        "n_positions": matrix_shape(weights, "transformer.wpe.weight")[0],
        "n_embd": width,
        "n_inner": matrix_shape(weights, "transformer.h.0.mlp.c_fc.weight")[0],
        "n_layer": len(
            {name.split(".")[2] for name in weights if name.startswith("transformer.h.")}
        ),
        "n_head": heads,
    }
    for key, value in model_args.items():
        size = sizes.get("n_positions" if key == "block_size" else key)
        if size is None and key not in ("bias", "dropout"):
            raise CheckpointError(f"model_args has {key!a}, which is not supported")
        if size is not None and value != size:
            source = "--heads gives" if key == "n_head" else "the tensors give"
            raise CheckpointError(f"model_args has {key} = {value!a}, but {source} {size}")
    return sizes


def expected_shapes(sizes: Json) -> dict[str, Shape]:
    """As in the checkpoint, where a linear layer's weight is [outputs, inputs]."""
    width, inner = sizes["n_embd"], sizes["n_inner"]
    block = {
        "ln_1": (width,),
        "attn.c_attn": (3 * width, width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (inner, width),
        "mlp.c_proj": (width, inner),
    }
    layers = {f"h.{i}.{part}": block[part] for i in range(sizes["n_layer"]) for part in block}
    shapes: dict[str, Shape] = {
        EMBEDDING: (sizes["vocab_size"], width),
        OUTPUT: (sizes["vocab_size"], width),
        "transformer.wpe.weight": (sizes["n_positions"], width),
    }
    for name, shape in (layers | {"ln_f": (width,)}).items():
        shapes[f"transformer.{name}.weight"] = shape
        shapes[f"transformer.{name}.bias"] = shape[:1]
    return shapes


def check_shapes(weights: Weights, shapes: dict[str, Shape], model_args: Json) -> None:
    for name, tensor in weights.items():
        if name not in shapes:
            raise CheckpointError(f"GPT-2 has no place for the tensor {name!a}")
        if tensor.shape != shapes[name]:
            raise CheckpointError(
                f"{name} has the shape {list(tensor.shape)}, not {list(shapes[name])}"
            )
    has_biases = model_args.get("bias") or any(name.endswith(".bias") for name in weights)
    for name in shapes:
        if name not in weights and (has_biases or not name.endswith(".bias")):
            raise CheckpointError(f"the tensor {name} is missing")


def find_end_token(tokenizer: Path, vocabulary: int) -> int | None:
    """Also checks that the tokenizer is of the model's size."""
    try:
        description = json.loads(tokenizer.read_bytes())
        ids: dict[str, int] = dict(description["model"]["vocab"])
        learnt = max(ids.values()) + 1
        ids |= {token["content"]: token["id"] for token in description.get("added_tokens") or []}
        known = max(ids.values()) + 1
    except (ValueError, KeyError, TypeError) as error:
        raise CheckpointError(f"{tokenizer} is not a tokenizer: {error!r}") from None
    if not learnt <= vocabulary < known + PADDING_LIMIT:
        raise CheckpointError(
            f"it has {vocabulary} tokens and {tokenizer} has {known}; "
            "name the tokenizer that the model was trained with"
        )
    end = ids.get("<|endoftext|>")
    return end if end is not None and end < vocabulary else None


def write_safetensors(
    path: Path, checkpoint: Checkpoint, weights: Weights, shapes: dict[str, Shape]
) -> None:
    """Transposes the blocks' matrices, as GPT-2 keeps them, and fills missing biases with zeros."""
    header: Json = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        stored = shape[::-1] if ".h." in name else shape
        header[name] = {"dtype": "F32", "shape": stored, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % 64)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name, shape in shapes.items():
            if (tensor := weights.get(name)) is None:
                file.write(bytes(4 * math.prod(shape)))
            else:
                file.write(
                    checkpoint.floats(name, tensor.transposed() if ".h." in name else tensor)
                )


def convert(checkpoint: Checkpoint, options: argparse.Namespace) -> str:
    """Returns a summary. The output folder appears only once it is complete."""
    weights, model_args = find_weights(checkpoint.contents)
    sizes = find_sizes(weights, model_args, options.heads)
    shapes = expected_shapes(sizes)
    check_shapes(weights, shapes, model_args)
    tokenizer = options.tokenizer / "tokenizer.json"
    end_token = find_end_token(tokenizer, sizes["vocab_size"])

    output, embedding = weights[OUTPUT], weights[EMBEDDING]
    tied = output == embedding or (
        checkpoint.floats(OUTPUT, output) == checkpoint.floats(EMBEDDING, embedding)
    )
    if tied:
        del shapes[OUTPUT]
    # No checkpoint records its GELU. nanoGPT has the exact one and ties its output; minGPT neither.
    gelu = options.gelu or ("exact" if model_args or tied else "tanh")
    config = {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        **sizes,
        "activation_function": ACTIVATIONS[gelu],
        "layer_norm_epsilon": 1e-5,
        "tie_word_embeddings": tied,
        "bos_token_id": end_token,
        "eos_token_id": end_token,
    }

    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.output.parent, prefix=".converting-") as scratch:
        folder = Path(scratch) / "model"
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
        shutil.copyfile(tokenizer, folder / "tokenizer.json")
        for name in TOKENIZER_COMPANIONS:
            if (options.tokenizer / name).exists():
                shutil.copyfile(options.tokenizer / name, folder / name)
        write_safetensors(folder / "model.safetensors", checkpoint, weights, shapes)
        folder.rename(options.output)
    return (
        f"{sizes['n_layer']} layers of width {sizes['n_embd']}, {sizes['n_head']} heads, "
        f"{'tied' if tied else 'untied'} output, {gelu} GELU"
        f"{'' if options.gelu else ' (assumed; --gelu chooses)'}"
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a file that torch.save wrote")
    parser.add_argument("output", type=Path, help="the folder to make, which must not exist")
    parser.add_argument(
        "--tokenizer", type=Path, required=True, metavar="DIR", help="holds tokenizer.json"
    )
    parser.add_argument("--heads", type=int, metavar="N", help="needed if there is no model_args")
    parser.add_argument(
        "--gelu", choices=ACTIVATIONS, help="by default exact for nanoGPT and tanh for minGPT"
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.output.exists():
        sys.exit(f"convert_checkpoint: {options.output} already exists")
    try:
        with closing(Checkpoint(options.checkpoint)) as checkpoint:
            print(f"Wrote {options.output}: {convert(checkpoint, options)}")
    except CheckpointError as error:
        sys.exit(f"convert_checkpoint: {options.checkpoint}: {error}")
    except OSError as error:
        sys.exit(f"convert_checkpoint: {error}")


if __name__ == "__main__":
    main()
