"""Which views each target has. They are kept apart from the targets, which predict without them."""

from pipeline.classify.analysis.class_views import ClassViews, SingleLabelViews
from pipeline.classify.analysis.score_views import ScoreViews
from pipeline.classify.analysis.views import Views
from pipeline.classify.data import splits
from pipeline.study.evaluate import Evaluation

VIEWS: dict[str, type[Views]] = {
    "single_label": SingleLabelViews,
    "multi_label": ClassViews,
    "score": ScoreViews,
}


def run_plots(model: Evaluation, place: int) -> dict[str, str]:
    """For the MLflow run of the seed at this place: SVG by file name."""
    target, guesses = splits.read_target(), model.array("validation_guesses")[place]
    return VIEWS[target.name].run_plots(target, splits.read_labels("validation"), guesses)
