"""One vector for each text, from a frozen transformer in ONNX form."""

import json
import os
from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from urllib.parse import quote, unquote

import numpy as np

from pipeline.errors import UserError, needs_extra
from pipeline.text import pretrained
from pipeline.text.recipe import Padding
from pipeline.text.sequences import sorted_batches

# Names in a saved model. One without POOLING takes the mean.
GRAPH, TOKENIZER, POOLING, EXTERNAL = "encoder.onnx", "encoder.json", "pooling.txt", "external."
# Names in a model's repository, as Sentence Transformers lays it out.
ORIGINS = {GRAPH: "onnx/model.onnx", TOKENIZER: "tokenizer.json"}
POOLING_SETTINGS, POOLED_OUTPUT = "1_Pooling/config.json", "sentence_embedding"
MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_lasttoken": "lasttoken",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_weightedmean_tokens": "weightedmean",
}
INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")


class Origin:
    """The files of a model on the hub or in a folder that shape its vectors."""

    def __init__(self, model: str) -> None:
        with needs_extra("onnx"):
            import onnx
            from google.protobuf.message import DecodeError

        path = pretrained.fetch(model, ORIGINS[GRAPH])
        try:
            graph = onnx.load_model_from_string(path.read_bytes()).graph
        except DecodeError:
            raise UserError(f"{path} is no ONNX model. Download it again.") from None
        self.model, self.paths = model, dict(ORIGINS)
        entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
        for location in sorted({entry.value for entry in entries if entry.key == "location"}):
            relative = PurePosixPath(location)
            if relative.is_absolute() or ".." in relative.parts:
                raise UserError(f"{path} keeps weights outside its folder. Name another model.")
            self.paths[EXTERNAL + quote(location, safe="")] = f"onnx/{relative}"
        pools_itself = any(output.name == POOLED_OUTPUT for output in graph.output)
        self.pooling = POOLED_OUTPUT if pools_itself else _stated_pooling(model)

    def digest(self, expected: str | None) -> str:
        names = list(self.paths.values())
        if self.pooling not in ("mean", POOLED_OUTPUT):
            names.append(POOLING_SETTINGS)
        return pretrained.content_digest(self.model, names, expected)

    def read(self) -> dict[str, bytes]:
        """By their names in a saved model."""
        files = {
            x: pretrained.fetch(self.model, path).read_bytes() for x, path in self.paths.items()
        }
        return files | {POOLING: self.pooling.encode()}


def _stated_pooling(model: str) -> str:
    if not (path := pretrained.find(model, POOLING_SETTINGS)):
        return "mean"
    try:
        settings = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError):
        raise UserError(f"{path} is damaged. Download it again.") from None
    modes = settings.get("pooling_mode") or [x for key, x in MODES.items() if settings.get(key)]
    modes = [modes] if isinstance(modes, str) else modes
    if len(modes) != 1 or modes[0] not in MODES.values():
        raise UserError(
            f"{path} asks for the pooling {modes}, and rnnlab takes exactly one of "
            f"{', '.join(MODES.values())}. Name another model."
        )
    return str(modes[0])


def _pool(states: np.ndarray, live: np.ndarray, mode: str) -> np.ndarray:
    """Only the direction counts, so a sum serves for a mean. Padding is on the right."""
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return np.asarray(states[np.arange(len(states)), live.sum(axis=1) - 1])
    if mode == "max":
        return np.asarray(np.where(live[..., None], states, -np.inf).max(axis=1))
    weights = live.cumsum(axis=1, dtype=np.float32) * live if mode == "weightedmean" else live
    return np.asarray((states * weights[..., None]).sum(axis=1))


class SentenceVectors:
    """A text's last hidden states, pooled as the model prescribes, at length one."""

    def __init__(self, files: dict[str, bytes], length: int) -> None:
        from pipeline.text.pieces import PieceReader

        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        with needs_extra("onnx"):
            import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would sum in another order
        options.log_severity_level = 4  # it raises its errors too
        if external := [name for name in files if name.startswith(EXTERNAL)]:
            options.add_external_initializers_from_files_in_memory(
                [unquote(name.removeprefix(EXTERNAL)) for name in external],
                [files[name] for name in external],
                [len(files[name]) for name in external],
            )
        try:
            self.session = onnxruntime.InferenceSession(files[GRAPH], options)
        except Exception as error:  # its errors share no class of their own
            raise UserError(
                f"ONNX Runtime cannot load the encoder ({error}). Name another."
            ) from None
        self.reader = PieceReader(files[TOKENIZER], Padding(length=length, cut="back"))
        self.pooling = files.get(POOLING, b"mean").decode()
        first_output = self.session.get_outputs()[0].name
        self.output = POOLED_OUTPUT if self.pooling == POOLED_OUTPUT else first_output
        self.types = {
            given.name: np.int32 if given.type == "tensor(int32)" else np.int64
            for given in self.session.get_inputs()
        }
        if unknown := [name for name in self.types if name not in INPUTS]:
            raise UserError(
                f"the encoder needs the input {unknown[0]}, and rnnlab gives only "
                f"{', '.join(INPUTS)}. Name a model that was exported for feature extraction."
            )

    def __call__(self, texts: Sequence[str], done: Callable[[float], object] = id) -> np.ndarray:
        ids = self.reader(texts)
        batches = list(sorted_batches(ids.lengths, 32, 2048))
        found = []
        for rows in batches:
            found.append(self._run(ids.padded(rows)))
            done(len(found) / len(batches) / 2)
        vectors = np.concatenate(found)[np.argsort(np.concatenate(batches))]
        vectors[ids.lengths == 0] = 0
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(norms, 1e-9))

    def require_positions(self) -> None:
        """Try the longest text that it may be given. A graph does not state its limit."""
        length = self.reader.padding.length
        token = self.reader.uncut(["a"]).ids.max(initial=0)  # some models skip padding's id

        def fails(width: int) -> bool:
            try:
                self._run(np.full((1, width), token))
            except UserError:
                return True
            return False

        if fails(length):
            self._run(np.full((1, 3), token))  # if this fails too, the length is not the cause
            most = bisect_left(range(length), True, lo=3, key=fails) - 1
            raise UserError(f"the encoder reads {most} tokens at most. Set `length: {most}`.")

    def _run(self, index: np.ndarray) -> np.ndarray:
        live = index >= 0
        positions = np.broadcast_to(np.arange(index.shape[1]), index.shape)
        given = dict(zip(INPUTS, (index * live, live, 0 * index, positions), strict=True))
        feed = {name: given[name].astype(kind, order="C") for name, kind in self.types.items()}
        try:
            (states,) = self.session.run([self.output], feed)
        except Exception as error:
            raise UserError(
                f"ONNX Runtime cannot run the encoder ({error}). Name another."
            ) from None
        states = states.astype(np.float32, copy=False)
        return np.asarray(states) if states.ndim == 2 else _pool(states, live, self.pooling)
