"""`rnnlab promote`"""

from typing import Annotated

from typer import Argument


def promote(
    version: Annotated[str, Argument(help="A version's number, or `challenger`.")],
) -> None:
    """Make a registered version the champion, or roll back to one."""
    from pipeline.classify.serving.predictor import Classifier
    from pipeline.production.registry import CHAMPION, Registry
    from pipeline.study.place import Place
    from pipeline.tracking.store import Store, explained

    with explained():
        store = Store(Place.of().experiment())
        with store.lock:
            registry = Registry(store)
            chosen, before = registry.find(version), registry.aliases.get(CHAMPION)
            with registry.files(chosen) as folder:
                Classifier.load(folder)  # a damaged model must not become the champion
            registry.point(CHAMPION, chosen)
    was = f" It was version {before}." * bool(before)
    print(f"The champion is {registry.describe(chosen)}.{was} Restart `rnnlab serve` to use it.")
