"""`rnnlab promote`"""

from typing import Annotated

from typer import Argument

from pipeline.commands import options


def promote(
    version: Annotated[str, Argument(help="A version's number, or `challenger`.")],
    study: options.Study = None,
) -> None:
    """Make a registered version the champion, or roll back to one."""
    from pipeline.production import versions
    from pipeline.production.registry import Registry
    from pipeline.study.place import Place
    from pipeline.tracking.store import Store, explained

    task, place = options.shipping_task(study), Place.of(study)
    with explained():
        store = Store(place.experiment())
        with store.lock:
            print(versions.promote(task, Registry(store, place), version))
