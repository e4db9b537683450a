"""Stage `evaluate`: one encoder-decoder's error rates, with a beam and without."""

from pipeline import params
from pipeline.files import RAW, read_json
from pipeline.runtime import cores
from pipeline.study.evaluate import Evaluation
from pipeline.transduction.error_rates import metrics, tally
from pipeline.transduction.params import Params
from pipeline.transduction.predictor import Transducer


def main(name: str) -> None:
    beam, result = params.load(Params).beam, Evaluation.begin(name)
    cores.dedicate(cores.available())
    for seed in result.seeds:
        model = Transducer.load(result.trained(seed))
        for split in ("validation", "test"):
            sources, variants = zip(*read_json(RAW / f"{split}.json"), strict=True)
            guesses, greedy = ([best[0][0] for best in model.decode(sources, n)] for n in (beam, 1))
            result.keep(split, counts := tally(variants, guesses))
            greedy_errors = metrics(tally(variants, greedy))["word_error_rate"]
            result.add(split, seed, metrics(counts) | {"greedy_word_error_rate": greedy_errors})
            result.notes.setdefault(split, list(map(model.spell, guesses)))  # the first seed's
        if model.blend and "attention" not in result.notes:
            source, target = min(
                zip(sources, guesses, strict=True), key=lambda x: (not x[1], abs(len(x[0]) - 11))
            )
            looks = model.attention(source, target).round(3).tolist()
            result.notes["attention"] = {"source": source, "target": target, "weights": looks}
    result.save()
