"""`rnnlab ui`"""

from pipeline.commands import options


def ui(study: options.Study = None, port: options.Port = 5000) -> None:
    """Start the MLflow UI, and print the link to the current runs."""
    from pipeline.study.finished import last_verdict
    from pipeline.study.place import Place
    from pipeline.tracking import servers

    place = Place.of(study)
    servers.ui(place.experiment(), last_verdict(place), port)
