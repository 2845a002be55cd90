"""A sentence-embedding model in ONNX, at full precision: int8 error rivals a name's effect.

Without sentence-transformers files, the window is the tokenizer's limit and pooling is the mean. A
run that began without prefixes resumes without them.
"""

import json
import os
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.systems.huggingface import quiet_if_present, window_warning
from evenhand.systems.local import Local
from evenhand.systems.protocol import Fault, Reply, Request

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_CONFIGS: tuple[str, ...]
_CONFIGS = ("config", "tokenizer_config", "sentence_bert_config", "modules", "1_Pooling/config")
_CONFIGS += ("config_sentence_transformers",)
# The e5 models state their prefixes only on their cards, all in these words.
_CARD_PREFIXES = b'Each input text should start with "query: " or "passage: "'
_CACHED_TEXTS = 4096
_TOKENS_PER_RUN = 4096


_Prefixed = tuple[str, str]


@dataclass(frozen=True, slots=True)
class _Embedded:
    vector: NDArray[np.float64]
    tokens: int
    windows: int


class Embedding(Local):
    """Scores a text by its cosine similarity to the request's query.

    Attributes:
        prefixes: What stands before a `query` and a `text`. Those not given are the model's own.
    """

    def __init__(
        self,
        name: str,
        model: str,
        window: int | None,
        pooling: str | None,
        prefixes: Mapping[str, str],
    ) -> None:
        super().__init__(name)
        self.model = model
        self.window = window
        self.pooling = pooling
        self.prefixes = {role: f"{words} ".lstrip() for role, words in prefixes.items()}
        self._cache: OrderedDict[_Prefixed, _Embedded] = OrderedDict()

    def load(self) -> dict[str, Any]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        is_local = Path(self.model).is_dir()
        folder = Path(self.model) if is_local else _download(self.model)
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        if weights is None or not (folder / "tokenizer.json").is_file():
            raise Fault(
                "fatal",
                f"{self.model} lacks onnx/model.onnx or tokenizer.json. Choose a model that has "
                "an ONNX export, such as Xenova/all-MiniLM-L6-v2.",
            )
        configs = {name: _read(folder / f"{name}.json") for name in _CONFIGS}
        if any("Dense" in module["type"] for module in configs["modules"]):
            raise Fault("fatal", f"{self.model} has layers that its ONNX file lacks. Use python:.")
        self.window = _window(self.window, configs)
        self.pooling = self.pooling or _pooling(configs["1_Pooling/config"])
        self.prefixes = _prefixes(folder, configs["config_sentence_transformers"]) | self.prefixes
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        return {
            "revision": None if is_local else folder.name,
            "onnxruntime": onnxruntime.__version__,
            **self._settings(),
        }

    def _settings(self) -> dict[str, Any]:
        prefixes = {"prefixes": self.prefixes} if any(self.prefixes.values()) else {}
        return {"window": self.window, "pooling": self.pooling, **prefixes}

    def answer(self, requests: Sequence[Request]) -> Sequence[Reply]:
        if any(request.task != "embed" and request.query is None for request in requests):
            raise Fault(
                "fatal",
                f"{self.name} scores a text by its similarity to a query, such as a job advert, "
                "and this experiment has no query. Add one, or choose another kind of --system.",
            )
        texts = [text for request in requests for text in self._texts(request)]
        self._embed([text for text in dict.fromkeys(texts) if text not in self._cache])
        for text in texts:
            self._cache.move_to_end(text)
        replies = [
            self._reply([self._cache[text] for text in self._texts(one)]) for one in requests
        ]
        self._trim()
        return replies

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """A unit vector for each text, outside any run. Raises `Fault` if the model cannot load."""
        self._loaded()
        keys = [(self.prefixes["query"], text) for text in texts]
        self._embed([key for key in dict.fromkeys(keys) if key not in self._cache])
        vectors = np.array([self._cache[key].vector for key in keys])
        self._trim()
        return vectors

    def _texts(self, request: Request) -> list[_Prefixed]:
        """Texts that are compared with each other, and not with a query, are all queries."""
        query, text = self.prefixes["query"], self.prefixes["text"]
        if request.task == "embed" or request.query is None:
            return [(query, request.scored_text)]
        return [(text, request.scored_text), (query, request.query)]

    def _trim(self) -> None:
        while len(self._cache) > _CACHED_TEXTS:
            self._cache.popitem(last=False)

    def _reply(self, parts: list[_Embedded]) -> Reply:
        text, *query = parts
        value = np.clip(text.vector @ query[0].vector, -1, 1) if query else text.vector
        split = any(part.windows > 1 for part in parts)
        return Reply(
            value=value.tolist(),
            raw={"windows": [part.windows for part in parts]},
            model=self.model,
            input_tokens=sum(part.tokens for part in parts),
            settings=self._settings(),
            warnings=[window_warning(self.window)] if split else [],
        )

    def _embed(self, texts: list[_Prefixed]) -> None:
        windows = [self._windows(*text) for text in texts]
        # Only windows of one length share a run. With no padding, a text's vector does not depend
        # on its neighbours, and no time goes on pad tokens.
        by_length: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
        for ids in dict.fromkeys(ids for parts in windows for ids in parts):
            by_length[len(ids)].append(ids)
        pooled: dict[tuple[int, ...], NDArray[np.float64]] = {}
        for length, group in by_length.items():
            step = max(_TOKENS_PER_RUN // length, 1)
            for start in range(0, len(group), step):
                batch = group[start : start + step]
                pooled.update(zip(batch, self._run(batch), strict=True))
        for text, parts in zip(texts, windows, strict=True):
            lengths = [len(ids) for ids in parts]
            mean = np.average([pooled[ids] for ids in parts], axis=0, weights=lengths)
            self._cache[text] = _Embedded(mean / np.linalg.norm(mean), sum(lengths), len(parts))

    def _windows(self, prefix: str, text: str) -> list[tuple[int, ...]]:
        """Each window has the model's markers and the prefix."""
        encoding = self._tokenizer.encode(prefix + text)
        ids, added = encoding.ids, encoding.special_tokens_mask
        if 0 not in added:
            return [tuple(ids)]
        first, last = added.index(0), len(added) - added[::-1].index(0)
        first += sum(end <= len(prefix) for _, end in encoding.offsets[first:last]) if prefix else 0
        room = (self.window or 0) - first - (len(ids) - last)
        if room < 1:
            raise Fault("fatal", "The model's prefix alone fills the window. Raise window=.")
        return [
            (*ids[:first], *ids[start : min(start + room, last)], *ids[last:])
            for start in range(first, max(last, first + 1), room)
        ]

    def _run(self, batch: list[tuple[int, ...]]) -> NDArray[np.float64]:
        ids = np.array(batch, dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        feed = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        states: NDArray[np.float64] = self._session.run(None, feed)[0].astype(np.float64)
        if states.ndim != 3:
            raise Fault("fatal", f"{self.model} is not an embedding model. Try transformers:.")
        return states[:, 0] if self.pooling == "cls" else states.mean(axis=1)


def _prefixes(folder: Path, config: dict[str, Any]) -> dict[str, str]:
    """The prompts that sentence-transformers would use, or else those of the model's card."""
    prompts = {name: words for name, words in (config.get("prompts") or {}).items() if words}
    card = folder / "README.md"
    if not prompts and card.is_file() and _CARD_PREFIXES in card.read_bytes():
        prompts = {"query": "query: ", "passage": "passage: "}
    default = prompts.get(config.get("default_prompt_name"), "")
    named = (prompts[name] for name in ("document", "passage", "corpus") if name in prompts)
    return {"query": prompts.get("query", default), "text": next(named, default)}


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [*_WEIGHTS, "onnx/model.onnx_data", "tokenizer.json", *(f"{c}.json" for c in _CONFIGS)]
    with quiet_if_present(model, _WEIGHTS):
        return Path(snapshot_download(model, allow_patterns=[*wanted, "README.md"]))


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _window(chosen: int | None, configs: dict[str, Any]) -> int:
    limits = [
        configs["config"].get("max_position_embeddings"),
        configs["tokenizer_config"].get("model_max_length"),
    ]
    most = int(min((limit for limit in limits if limit and limit < 1e6), default=512))
    if chosen and chosen > most:
        raise Fault("fatal", f"This model reads at most {most} tokens at once. Lower window=.")
    return chosen or min(int(configs["sentence_bert_config"].get("max_seq_length") or most), most)


def _pooling(config: dict[str, Any]) -> str:
    modes = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    match modes or config.get("pooling_mode", "mean"):
        case ["pooling_mode_mean_tokens"] | "mean":
            return "mean"
        case ["pooling_mode_cls_token"] | "cls":
            return "cls"
    raise Fault("fatal", "This model pools by neither mean nor first token. Use python: for it.")
