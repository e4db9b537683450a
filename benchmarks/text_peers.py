"""The peers of accuracy.py, in their own environment. One fold chooses their settings.

`text_peers.py NAME FOLDER` trains one on FOLDER/../rows.json, and leaves result.json in FOLDER.
A peer is a function that trains and saves it, and returns its seconds, its settings and its forms.
A form is a file that `LOADERS` opens as a function from raw texts to class numbers.
"""

import itertools
import json
import os
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np

ENCODER, LONGEST = "sentence-transformers/all-MiniLM-L6-v2", 256
TOKENS = 512  # in a batch of the encoder's inference, so that it stays in the cache
TOLERANCE = 0.005  # of accuracy, which a faster form may lose


def accuracy(predict, rows):
    return float(np.mean(np.asarray(predict(rows["texts"])) == rows["labels"]))


def parted(rows):
    """The training rows less the fold that chooses, and that fold."""
    held = np.array(rows["held"])
    return [
        {key: list(itertools.compress(rows[key], side)) for key in ("texts", "labels")}
        for side in (~held, held)
    ]


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def svm(folder, train):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    model = make_pipeline(make_union(words, letters), LinearSVC(C=0.3, random_state=0))
    _, seconds = timed(model.fit, train["texts"], train["labels"])
    model[-1].coef_ = np.asfortranarray(model[-1].coef_, np.float32)
    (folder / "model.pickle").write_bytes(pickle.dumps(model))
    return seconds, {"C": 0.3}, ["model.pickle"]


def _spaced(texts, token=re.compile(r"\w+|[^\w\s]")):
    """As fastText's tutorial prepares texts: in lower case, with punctuation set apart."""
    return [" ".join(token.findall(text.lower())) for text in texts]


def _fasttext_predictor(model):
    return lambda texts: [int(x[0].rpartition("_")[2]) for x in model.predict(_spaced(texts))[0]]


def fasttext(folder, train):
    from fasttext import train_supervised

    def fit(rows, settings):
        lines = zip(rows["labels"], _spaced(rows["texts"]), strict=True)
        lines = [f"__label__{label} {text}\n" for label, text in lines]
        np.random.default_rng(0).shuffle(lines)  # it reads in order, and a file may be sorted
        (file := folder / "train.txt").write_text("".join(lines), "utf-8")
        fixed = {"dim": 64, "bucket": 200_000, "thread": 1, "verbose": 0}
        return timed(train_supervised, str(file), **settings, **fixed)

    features, (rest, held) = [(2, 0, 0), (1, 3, 5), (2, 2, 5)], parted(train)
    grid = [
        {"wordNgrams": words, "minn": least, "maxn": most, "epoch": epoch, "lr": lr}
        for (words, least, most), epoch, lr in itertools.product(features, (10, 40), (0.2, 1.0))
    ]
    best = max(grid, key=lambda x: accuracy(_fasttext_predictor(fit(rest, x)[0]), held))
    model, seconds = fit(train, best)
    model.save_model(str(folder / "model.bin"))
    return seconds, best, ["model.bin"]


def _load_fasttext(file):
    from fasttext import load_model

    return _fasttext_predictor(load_model(str(file)))


def _pretrained():
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    return AutoModel.from_pretrained(ENCODER, add_pooling_layer=False)


def _low_precision():
    import torch

    return bool(re.search(r"\b(avx512_|amx_)?bf16\b", Path("/proc/cpuinfo").read_text())) and (
        torch.bfloat16
    )


def _reader():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST)
    return lambda texts: [found.ids for found in tokenizer.encode_batch_fast(texts)]


def _in_batches(run):
    """From texts to what `run` gives for ids. A batch has texts of one length, so no padding."""
    read = _reader()

    def outputs(texts):
        ids = read(texts)
        order, found = sorted(range(len(ids)), key=lambda n: len(ids[n])), []
        for length, rows in itertools.groupby(map(ids.__getitem__, order), len):
            rows = np.array(list(rows), np.int32)
            found += map(run, np.array_split(rows, -(-len(rows) * length // TOKENS)))
        return np.concatenate(found)[np.argsort(order)]

    return outputs


def _torch_vectors(encoder):
    import torch

    run = torch.inference_mode()(lambda ids: encoder(torch.from_numpy(ids))[0].float().mean(1))
    return _in_batches(lambda ids: run(ids).numpy())


def _save_encoder(folder, encoder, head):
    """As fully fused ONNX graphs in float32 and int8, and for PyTorch."""
    import torch
    from onnx_session import FUSED, Graph

    weights, graph = {name: x.numpy() for name, x in encoder.state_dict().items()}, Graph()
    op, fused = graph.op, {"domain": FUSED, "epsilon": encoder.config.layer_norm_eps}

    def pair(name):
        return weights[f"{name}.weight"].T, weights[f"{name}.bias"]

    def added(name, x, skipped):
        (kernel, bias), norm = pair(f"{name}.dense"), pair(f"{name}.LayerNorm")
        return op("SkipLayerNormalization", op("MatMul", x, kernel), skipped, *norm, bias, **fused)

    words, places, types = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    places = op("Slice", places + types[0], [0], op("Shape", "ids", start=1))
    x = op("Add", op("Gather", words, "ids"), places)
    x = op("LayerNormalization", x, *pair("embeddings.LayerNorm"), epsilon=fused["epsilon"])
    for layer in (f"encoder.layer.{n}" for n in range(encoder.config.num_hidden_layers)):
        parts = (pair(f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        joined = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
        seen = op(
            "Attention", x, *joined, domain=FUSED, num_heads=encoder.config.num_attention_heads
        )
        x = added(f"{layer}.attention.output", seen, x)
        kernel, bias = pair(f"{layer}.intermediate.dense")
        x = added(f"{layer}.output", op("BiasGelu", op("MatMul", x, kernel), bias, domain=FUSED), x)
    x = op("ReduceMean", x, axes=[1], keepdims=0)
    for name, int8 in (("float32", ()), ("int8", ("Gather", "Attention", "MatMul"))):
        graph.save(folder / f"{name}.onnx", {"ids": (np.int32, 2)}, x, int8)
    np.savez(folder / "head.npz", *head)
    torch.save(encoder.to(_low_precision() or torch.float32).eval(), folder / "encoder.torch")
    return ["float32.onnx", "int8.onnx", "encoder.torch"]


def _load_encoder(file):
    if file.suffix == ".onnx":
        from onnx_session import session

        run = session(file).run
        vectors = _in_batches(lambda ids: run(None, {"ids": ids})[0])
    else:
        import torch

        torch.set_num_threads(1)
        vectors = _torch_vectors(torch.load(file, weights_only=False))
    kernel, bias = np.load(file.with_name("head.npz")).values()
    return lambda texts: (vectors(texts) @ kernel + bias).argmax(1)


def frozen(folder, train):
    from sklearn.linear_model import LogisticRegression

    encoder = _pretrained()
    vectors = _torch_vectors(_pretrained().to(_low_precision() or encoder.dtype))
    x, reading = timed(vectors, train["texts"])
    mean, scale = x.mean(0), x.std(0).mean()
    x, labels, held = (x - mean) / scale, np.array(train["labels"]), np.array(train["held"])
    heads = (
        LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
    )
    head = max(heads, key=lambda h: h.fit(x[~held], labels[~held]).score(x[held], labels[held]))
    _, seconds = timed(head.fit, x, labels)
    kernel = head.coef_.T / scale
    bias = head.intercept_ - mean @ kernel
    if len(bias) == 1:  # two classes have one score
        kernel, bias = np.hstack([0 * kernel, kernel]), np.array([0, *bias])
    return reading + seconds, {"C": head.C}, _save_encoder(folder, encoder, (kernel, bias))


def tuned(folder, train):
    import torch
    from torch import nn
    from transformers import get_linear_schedule_with_warmup

    encoder, read, rng = _pretrained().train(), _reader(), np.random.default_rng(0)
    encoder.get_input_embeddings().requires_grad_(False)
    began, labels = time.process_time(), torch.tensor(train["labels"])
    ids, classes = list(map(torch.tensor, read(train["texts"]))), int(labels.max()) + 1
    head, lengths = nn.Linear(encoder.config.hidden_size, classes), np.array(list(map(len, ids)))
    epochs, batches = 4 if classes > 20 else 3, []
    for _ in range(epochs):  # random batches of similar length, as rnnlab's are
        order = np.argsort(lengths + rng.uniform(0, 3, len(ids)))
        batches += [order[n : n + 32] for n in rng.permutation(range(0, len(ids), 32))]
    # A head that starts from nothing needs a higher rate than the encoder.
    groups = [{"params": encoder.parameters()}, {"params": head.parameters(), "lr": 2e-3}]
    optimizer = torch.optim.AdamW(groups, 8e-5, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    low = torch.autocast("cpu", enabled=bool(_low_precision()))
    for rows in batches:
        batch = nn.utils.rnn.pad_sequence([ids[n] for n in rows], batch_first=True)
        with low:
            states = encoder(batch, live := batch > 0)[0]
        scores = head((states.float() * live[..., None]).sum(1) / live.sum(1, keepdim=True))
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, labels[rows]).backward()
        nn.utils.clip_grad_norm_([*encoder.parameters(), *head.parameters()], 1.0)
        optimizer.step()
        schedule.step()
    seconds, head = time.process_time() - began, (head.weight.detach().T, head.bias.detach())
    return seconds, {"epochs": epochs}, _save_encoder(folder, encoder, head)


PEERS = {peer.__name__: peer for peer in (svm, fasttext, frozen, tuned)}
LOADERS = {
    ".pickle": lambda file: pickle.loads(file.read_bytes()).predict,
    ".bin": _load_fasttext,
    ".onnx": _load_encoder,
    ".torch": _load_encoder,
}


def labelling(model, texts):
    """The job for worker.py."""
    predict, texts = LOADERS[Path(model).suffix](Path(model)), json.loads(Path(texts).read_bytes())
    return lambda: predict(texts)


def main(name, folder):
    """The scores are those of the first form, which is exact. The fastest good one is kept."""
    rows = json.loads((folder.parent / "rows.json").read_bytes())
    seconds, settings, files = PEERS[name](folder, rows["train"])
    predictors, forms = {file: LOADERS[Path(file).suffix](folder / file) for file in files}, {}
    fold = {key: found[:500] for key, found in parted(rows["train"])[1].items()}
    for file, predict in predictors.items():
        predict(fold["texts"][:20])
        score, spent = timed(accuracy, predict, fold)
        forms[file] = {"fold": score, "fold_seconds": round(spent, 3)}
    good = [file for file in files if forms[file]["fold"] >= forms[files[0]]["fold"] - TOLERANCE]
    fastest = min(good, key=lambda file: forms[file]["fold_seconds"])
    for file in {files[0], fastest}:
        forms[file]["test"] = accuracy(predictors[file], rows["test"])
    result = {"test": forms[files[0]]["test"], "train_seconds": seconds}
    result |= {"megabytes": (folder / fastest).stat().st_size / 1e6, "settings": settings}
    for file in set(files) - {fastest}:
        (folder / file).unlink()
    (folder / "partial").write_text(json.dumps(result | {"form": fastest, "forms": forms}))
    (folder / "partial").replace(folder / "result.json")


if os.environ.get("RNNLAB_OFFLINE", "0") not in ("", "0"):
    os.environ["HF_HUB_OFFLINE"] = "1"
if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
