"""The targets, by name."""

from pipeline.classify.targets.multi_label import MultiLabel
from pipeline.classify.targets.score import Score
from pipeline.classify.targets.single_label import SingleLabel
from pipeline.classify.targets.target import Target
from pipeline.training.bundle import Bundle

TARGETS: dict[str, type[Target]] = {
    target.name: target for target in (SingleLabel, MultiLabel, Score)
}


def target_of(bundle: Bundle) -> Target:
    """Of a saved model. Formats 1 and 2 name no target, and the latter has a flag."""
    config = bundle.config
    name = config.get("target", MultiLabel.name if config.get("several") else SingleLabel.name)
    separator = config.get("layout", {}).get("label_separator") or ","
    return TARGETS[name](bundle.vocabularies["classes"], separator)
