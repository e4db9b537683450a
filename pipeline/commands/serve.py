"""`rnnlab serve`"""

from typing import Annotated

from typer import Option

from pipeline.commands import options


def serve(
    model: Annotated[str, Option(help=options.MODEL)] = "champion",
    host: Annotated[str, Option(help="Any but loopback needs RNNLAB_TOKEN.")] = "127.0.0.1",
    port: options.Port = 5001,
    no_token: Annotated[bool, Option("--no-token", help="Answer everyone.")] = False,
    study: options.Study = None,
) -> None:
    """Serve a model over REST."""
    from pipeline.production import server
    from pipeline.production.access import Access
    from pipeline.production.choosing import open_model

    task, access = options.shipping_task(study), Access.of(host, no_token)
    listening = access.listen(port)
    chosen = open_model(task, model)
    server.serve(chosen.model, chosen.version, access, listening)
