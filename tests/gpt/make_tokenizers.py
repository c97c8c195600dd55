"""Writes data/tokenizers: small tokenizers in the styles of the Llama family, and what the
tokenizers library and transformers make of texts.json with each. `./dev bench reference` runs this.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

HERE = Path(__file__).parent
FOLDER = HERE / "data" / "tokenizers"
TEXTS: list[str] = json.loads((HERE / "texts.json").read_text(encoding="utf-8"))
TEXTS += ["<s>one</s> two<s> <s>", "\u2581a\u2581\u2581b \u2581", "I'M 'S '\u017f 1234567 \r\n\r\n"]
# The tokenizers do not learn from this one.
PROBE = "a</s>a <x>a<y> <e>a<w>"
VOCABULARY = 500
MARK = "\u2581"
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Json = dict[str, Any]


def step(kind: str, **fields: Any) -> Json:
    return {"type": kind, **fields}


def byte_level(use_regex: bool = True, prefix: bool = False) -> Json:
    return step("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=use_regex)


def split(**pattern: str) -> Json:
    return step("Split", pattern=pattern, behavior="Isolated", invert=False)


def cut_by(*steps: Json) -> Json:
    return step("Sequence", pretokenizers=steps)


def replace(old: str, new: str) -> Json:
    return step("Replace", pattern={"String": old}, content=new)


def metaspace(scheme: str, splits: bool) -> Json:
    return step("Metaspace", replacement=MARK, prepend_scheme=scheme, split=splits)


def template(*names: str) -> Json:
    items = [
        {"Sequence" if name == "A" else "SpecialToken": {"id": name, "type_id": 0}}
        for name in names
    ]
    ids = {"<s>": 1, "</s>": 2}
    known = {name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in ids}
    return step("TemplateProcessing", single=items, pair=items, special_tokens=known)


def train(is_byte_level: bool) -> Json:
    """Learning across word boundaries gives merges that fire only if a text is cut wrongly."""
    tokenizer = Tokenizer(models.BPE())
    texts = TEXTS + 3 * TEXTS[2:9]
    options: Json = {"special_tokens": ["<unk>", "<s>", "</s>"], "show_progress": False}
    if is_byte_level:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        options |= {"vocab_size": VOCABULARY - 20}
    else:
        texts = [MARK + text.replace(" ", MARK) for text in texts if text.isascii()]
        options |= {"vocab_size": VOCABULARY - 260}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(**options))
    tokenizer.add_tokens(["<a>"])
    description: Json = json.loads(tokenizer.to_str())
    add_to_vocabulary(description, ["<a>"])
    return description


def add_to_vocabulary(description: Json, tokens: list[str]) -> None:
    vocabulary = description["model"]["vocab"]
    for token in tokens:
        vocabulary.setdefault(token, len(vocabulary))


def llama3() -> Json:
    description = train(is_byte_level=True)
    add_to_vocabulary(description, ["\u0120total", "example"])  # No merge leads to these.
    description["model"]["ignore_merges"] = True
    return description | {
        "pre_tokenizer": cut_by(split(Regex=LLAMA3_WORDS), byte_level(use_regex=False)),
        "post_processor": step("Sequence", processors=[byte_level(), template("<s>", "A")]),
        "decoder": byte_level(),
    }


def llama2() -> Json:
    description = train(is_byte_level=False)
    # Without 0xF0, emoji are unknown.
    add_to_vocabulary(description, [f"<0x{byte:02X}>" for byte in range(256) if byte != 0xF0])
    description["model"] |= {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    normalizers = [step("Prepend", prepend=MARK), replace(" ", MARK)]
    strip = step("Strip", content=" ", start=1, stop=0)
    decoders = [replace(MARK, " "), step("ByteFallback"), step("Fuse"), strip]
    return description | {
        "normalizer": step("Sequence", normalizers=normalizers),
        "post_processor": template("<s>", "A"),
        "decoder": step("Sequence", decoders=decoders),
    }


def digits(individual: bool) -> Json:
    return step("Digits", individual_digits=individual)


def with_metaspace(scheme: str, splits: bool) -> Json:
    marks = metaspace(scheme, splits)
    return {"normalizer": None, "pre_tokenizer": marks, "decoder": marks}


# Each names a file, and changes that are merged into it as the tests' change_json does.
VARIANTS: list[tuple[str, Json]] = [
    ("llama3", {}),
    ("llama3", {"model": {"ignore_merges": False}, "post_processor": template("<s>", "A", "</s>")}),
    # SmolLM2
    ("llama3", {"pre_tokenizer": cut_by(digits(True), byte_level()), "post_processor": None}),
    ("llama3", {"pre_tokenizer": cut_by(digits(False), split(String="."), byte_level(True, True))}),
    ("llama2", {}),
    ("llama2", {"model": {"byte_fallback": False, "fuse_unk": False}}),
    ("llama2", {"normalizer": None, "pre_tokenizer": metaspace("first", False)}),
    ("llama2", with_metaspace("always", True)),
    ("llama2", with_metaspace("never", True)),
    (
        "llama2",
        {"normalizer": None, "pre_tokenizer": cut_by(digits(True), metaspace("first", True))},
    ),
]


def llama_class(**fields: Any) -> Json:
    return {"tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer", **fields}}


def flagged(content: str, normalized: bool) -> Json:
    return {"content": content, "normalized": normalized, "special": False}


GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": int(1e30)}
DECODER = {"601": flagged("<y>", True), "600": flagged("<e>", False), "2": flagged("</s>", True)}
# LlamaTokenizer has no unknown token to stand for the byte that llama2 lacks.
ALL_BYTES = {"model": {"vocab": {"<0xF0>": 495}}}
OLDER_FILES = {
    "special_tokens_map.json": {"pad_token": "<x>", "additional_special_tokens": ["<w>"]},
    "added_tokens.json": {"<y>": 601, "<e>": 600},
}
# Each names a file, its changes, and other files of its folder. AutoTokenizer reads these.
FOLDERS: list[tuple[str, Json, Json]] = [
    ("llama2", ALL_BYTES, llama_class(legacy=False)),
    ("llama2", ALL_BYTES, llama_class(legacy=True)),
    (
        "llama2",
        ALL_BYTES,
        llama_class(add_prefix_space=False, add_bos_token=False, add_eos_token=True),
    ),
    (
        "llama2",
        ALL_BYTES,
        {"config.json": {"model_type": "llama", "tokenizer_class": "LlamaTokenizer"}},
    ),
    ("llama3", {}, llama_class()),
    (
        "llama3",
        {"pre_tokenizer": byte_level(), "model": {"ignore_merges": False}},
        {"tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}},
    ),
    ("llama2", {}, {"tokenizer_config.json": GENERIC | {"image_token": "<x>", "pad_token": "<y>"}}),
    ("llama2", {}, {"tokenizer_config.json": GENERIC, **OLDER_FILES}),
    (
        "llama2",
        {},
        {"tokenizer_config.json": GENERIC | {"added_tokens_decoder": DECODER}, **OLDER_FILES},
    ),
]


def merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


def results(tokenizer: Any) -> Json:
    plain = [tokenizer.encode(text, add_special_tokens=False).ids for text in [*TEXTS, PROBE]]
    return {
        "plain_ids": plain,
        "first_ids": [tokenizer.encode(text).ids for text in TEXTS[:4]],
        "decoded": tokenizer.decode_batch(plain, skip_special_tokens=False),
    }


def folder_results(description: Json, others: Json) -> Json:
    texts = {name: json.dumps(contents) for name, contents in others.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (texts | {"tokenizer.json": json.dumps(description)}).items():
            (Path(folder) / name).write_text(text, encoding="utf-8")
        return {"files": texts, **results(AutoTokenizer.from_pretrained(folder).backend_tokenizer)}


def write(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n", encoding="utf-8")


def main() -> None:
    files = {"llama2": llama2(), "llama3": llama3()}
    for name, description in files.items():
        write(FOLDER / name / "tokenizer.json", description)
    variants = []
    for name, changes in VARIANTS:
        tokenizer = Tokenizer.from_str(json.dumps(merged(files[name], changes)))
        variants.append({"file": name, "changes": changes, **results(tokenizer)})
    for name, changes, others in FOLDERS:
        found = folder_results(merged(files[name], changes), others)
        variants.append({"file": name, "changes": changes, **found})
    write(FOLDER / "expected.json", {"texts": [*TEXTS, PROBE], "variants": variants})


if __name__ == "__main__":
    main()
