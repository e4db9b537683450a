"""Files from the Hugging Face hub, through its own client and cache."""

import os
import queue
import sys
import threading
from http import HTTPStatus
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.text import sources

PATIENCE = 12  # seconds; left to itself, the client retries a silent hub for minutes


class Offline(UserError):
    """A file is not cached, and the user has ruled out asking the hub."""


def download(model: str, name: str) -> Path | None:
    """A file of `owner/name[@revision]`, or None if it has no such file.

    A cached copy comes first, so that a rerun reads the same one and needs no hub.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub as client
    from huggingface_hub import constants

    client.logging.set_verbosity_error()
    repository, _, revision = model.partition("@")
    file = {"repo_id": repository, "filename": name, "revision": revision or None}
    try:
        if cached := client.try_to_load_from_cache(**file):  # which remembers a lack too
            return Path(cached) if isinstance(cached, str) else None
        if sources.offline() or constants.HF_HUB_OFFLINE:
            raise Offline(_refusal(model, name, "RNNLAB_OFFLINE or HF_HUB_OFFLINE is set"))
        print(f"Asking the Hugging Face hub for {name} of {model}.", file=sys.stderr)
        _require_answer(client, client.hf_hub_url(**file))
        return Path(client.hf_hub_download(**file))
    except Offline:
        raise
    except Exception as error:  # the client fails in the ways of each layer beneath it
        if _lacks_only_the_file(error):
            return None
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise UserError(_refusal(model, name, cause)) from None


def _refusal(model: str, name: str, cause: str) -> str:
    return (
        f"{model} is no folder, and its {name} cannot be downloaded: {cause}. Check the name, "
        "or download the model elsewhere and name its folder."
    )


def _lacks_only_the_file(error: BaseException) -> bool:
    """A mirror's 404 may not say what is missing. The client raises the hub's own from it."""
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    if response is None or response.status_code != HTTPStatus.NOT_FOUND:
        return False
    return bool(response.headers.get("X-Error-Code", "EntryNotFound") == "EntryNotFound")


def _require_answer(client: Any, url: str) -> None:
    """Ask once, in a thread: a timeout holds for each address of a host, and not for its name."""
    outcomes: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def ask() -> None:
        try:
            client.get_hf_file_metadata(url, timeout=2 * PATIENCE)
            outcomes.put(None)
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        error = outcomes.get(timeout=PATIENCE)
    except queue.Empty:
        raise TimeoutError(f"the hub did not answer in {PATIENCE} seconds") from None
    if error and not _lacks_only_the_file(error):  # the download has the cache note a lack
        raise error
