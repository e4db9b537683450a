"""Stage `vocabulary`: count the training split's words, or take a pretrained model's tokens."""

from collections.abc import Iterable

from pipeline import params
from pipeline.classify.data.bulk_reader import BulkReader
from pipeline.classify.data.inputs import INPUTS
from pipeline.classify.data.settings import Recipe
from pipeline.classify.data.splits import read_texts
from pipeline.classify.params import Params
from pipeline.errors import UserError
from pipeline.files import write_bytes, write_json
from pipeline.text import pretrained
from pipeline.text.vocabulary import Vocabulary


def ranked_words(recipe: Recipe, texts: Iterable[str]) -> list[str]:
    settings = recipe.vocabulary
    counts = BulkReader(settings, recipe.pad, []).count(texts)
    return Vocabulary.rank(counts, settings.num_words, settings.min_count)


def main(name: str) -> None:
    recipe, target = params.load(Params).inputs[name], INPUTS / name / "words.json"
    if model := recipe.encode.model:
        write_bytes(target, pretrained.read_tokenizer(model, recipe.encode.digest))
        return
    words = ranked_words(recipe, read_texts("train"))
    if not (kept := len(Vocabulary(words, recipe.vocabulary.skip_top).ids)):
        raise UserError(
            f"params.yaml: inputs.{name}.vocabulary keeps no word. Lower min_count or skip_top."
        )
    write_json(target, words)
    print(f"{name}: kept {kept:,} different tokens.")
