"""`rnnlab serve`"""

from typing import Annotated

from typer import Option

from pipeline.commands import options


def serve(
    model: Annotated[str, Option(help=options.MODEL)] = "champion", port: options.Port = 5001
) -> None:
    """Serve a classifier over REST, on loopback."""
    from pipeline.production import server
    from pipeline.production.choosing import open_model
    from pipeline.tracking.servers import HOST, listen

    listening = listen(port)
    classifier = open_model(model)
    print(f'POST {{"inputs": {{"text": ["..."]}}}} to http://{HOST}:{port}/invocations', flush=True)
    server.serve(classifier, listening)
