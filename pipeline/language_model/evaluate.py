"""Stage `evaluate`: one network's perplexity: static, dynamic and mixed with the n-grams."""

import itertools
import math

import numpy as np

from pipeline import params
from pipeline.errors import UserError
from pipeline.language_model.dynamic import dynamic_loss
from pipeline.language_model.mixtures import interpolated, metrics
from pipeline.language_model.params import Params
from pipeline.language_model.predictor import LanguageModel
from pipeline.language_model.stream import load_stream
from pipeline.runtime import cores
from pipeline.study.evaluate import Evaluation


def main(name: str) -> None:
    settings, result = params.load(Params), Evaluation.begin(name)
    cores.dedicate(cores.available())
    for seed in result.seeds:
        model = LanguageModel.load(result.trained(seed))
        static = {}
        for split in ("validation", "test"):
            stream = load_stream(split)
            log_p = model.log_probabilities(stream)
            static[split] = np.exp(log_p)
            result.keep(split, log_p.astype(np.float32))
            result.add(split, seed, metrics(-log_p.mean()) | {"tokens": len(stream)})
            if rate := settings.dynamic.get(name):
                if not math.isfinite(loss := dynamic_loss(model, stream, rate)):
                    raise UserError(
                        f"params.yaml: dynamic.{name}: the loss became {loss}. Lower it."
                    )
                result.add(split, seed, metrics(loss), f"{name}_dynamic")
        for row, splits in interpolated(settings.ngram.order, static).items():
            for split, found in splits.items():
                result.add(split, seed, found, f"{name}_{row}")
        result.notes.setdefault(
            "samples", list(itertools.islice(model.generate(temperature=0.8), 4))
        )
    result.save()
