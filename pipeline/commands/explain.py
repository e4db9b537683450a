"""`rnnlab explain`"""

from typing import Annotated

from typer import Argument

from pipeline.commands import options


def explain(
    text: Annotated[str, Argument(show_default=False)], model: options.Model = None
) -> None:
    """Show the words that moved the answer to one text.

    A word's effect is what it adds to the log odds of a class, or to the score.
    """
    from pipeline.classify.analysis.explanations import shown

    classifier = options.open_classifier(model)
    _, reasons, note = classifier.explain(text)
    answer = classifier.target.columns(classifier.rule, classifier.predict_proba([text]))
    for name, (value,) in answer.items():
        print(f"{name}: {shown(value)}")
    if note:
        print(note)
    for towards in dict.fromkeys(reason.towards for reason in reasons):
        print(f"\nEffect on {towards}:")
        for reason in reasons:
            if reason.towards == towards:
                print(f"{reason.effect:+9.3f}  {reason.word}")
    if not reasons:
        print("No single word moves this answer.")
