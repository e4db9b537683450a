"""Stage `evaluate`: one tagger's entity-level scores, overall and by type."""

from pipeline.files import RAW, read_json
from pipeline.runtime import cores
from pipeline.study.evaluate import Evaluation
from pipeline.tagging.entities import metrics, tally
from pipeline.tagging.predictor import Tagger


def main(name: str) -> None:
    result = Evaluation.begin(name)
    cores.dedicate(cores.available())
    for seed in result.seeds:
        tagger = Tagger.load(result.trained(seed))
        for split in ("validation", "test"):
            sentences, truth = zip(*read_json(RAW / f"{split}.json"), strict=True)
            guesses = tagger.tag(sentences)
            result.keep(split, counts := tally(truth, guesses))
            result.add(split, seed, metrics(counts))
            for kind in sorted({tag[2:] for tags in truth for tag in tags} - {""}):
                by_type = metrics(tally(truth, guesses, kind))
                result.add(split, seed, {f"{metric}_{kind}": x for metric, x in by_type.items()})
            result.notes.setdefault(split, [" ".join(tags) for tags in guesses])  # the first seed's
    result.save()
