"""Public data sets: from the mirror folder, the origin or an installed copy, always verified."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import TypeVar

import platformdirs

from pipeline.errors import UserError
from pipeline.files import workspace_root

T = TypeVar("T")
Source = tuple[str, Callable[[], T]]
TRIES = 3


class Unavailable(Exception):
    """A source does not have the data."""


class Altered(Unavailable):
    """A source has other data than it should."""


def first_source(what: str, sources: Iterable[Source[T]], fix: str) -> T:
    reasons = []
    for name, read in sources:
        try:
            data = read()
        except Unavailable as reason:
            reasons.append(f"\n  {name}: {reason}")
            if isinstance(reason, Altered):
                print(f"Refused {name}: {reason}.", file=sys.stderr)
        else:
            print(f"{what}: from {name}.")
            return data
    raise UserError(f"no source has {what}:{''.join(reasons)}\n{fix}")


def copies(url: str, sha256: str, read: Callable[[Path], T]) -> Iterator[Source[T]]:
    """The mirror's copy of a file, then the origin's."""
    yield "the mirror folder", lambda: read(_from_mirror(url.rpartition("/")[2]))
    yield url, lambda: read(_download(url, sha256))


def installed_file(package: str, name: str) -> Path:
    """A file of an installed distribution, found without running any of its code."""
    try:
        return Path(str(distribution(package).locate_file(name)))
    except PackageNotFoundError:
        raise Unavailable("it is not installed; rnnlab's extra [data] has it") from None


def how_to_supply(url: str) -> str:
    return f"Download {url} elsewhere, put it in a folder, and set RNNLAB_MIRROR to that folder."


def public_file(url: str, sha256: str, *more: Source[bytes]) -> bytes:
    """The bytes of a file that is the same from every source."""

    def verified(read: Callable[[], bytes]) -> Callable[[], bytes]:
        def check() -> bytes:
            if hashlib.sha256(data := read()).hexdigest() != sha256:
                raise Altered("its SHA-256 is not the original's")
            return data

        return check

    sources = [
        (name, verified(read)) for name, read in (*copies(url, sha256, Path.read_bytes), *more)
    ]
    return first_source(url.rpartition("/")[2], sources, how_to_supply(url))


def offline() -> bool:
    return os.environ.get("RNNLAB_OFFLINE", "0") not in ("", "0")


def mirror_folder() -> Path | None:
    folder = os.environ.get("RNNLAB_MIRROR")
    return workspace_root() / Path(folder).expanduser() if folder else None


def _from_mirror(name: str) -> Path:
    if not (folder := mirror_folder()):
        raise Unavailable("RNNLAB_MIRROR is not set")
    if not (path := folder / name).is_file():
        raise Unavailable(f"there is no {path}")
    return path


def _download(url: str, sha256: str) -> Path:
    import pooch
    import requests

    folder = Path(os.environ.get("RNNLAB_CACHE") or platformdirs.user_cache_dir("rnnlab"))
    path = folder / f"{sha256[:16]}-{url.rpartition('/')[2]}"
    if path.is_file() and pooch.file_hash(str(path)) == sha256:
        return path
    path.unlink(missing_ok=True)
    if offline():
        raise Unavailable("RNNLAB_OFFLINE is set")
    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=(3, 20), chunk_size=2**16)
    for _ in range(TRIES):
        try:  # pooch moves the file into the cache only once its hash is right
            return Path(
                pooch.retrieve(url, f"sha256:{sha256}", path.name, folder, downloader=downloader)
            )
        except requests.RequestException as error:
            failure = f"cannot be reached ({type(error).__name__})"
            refused = error.response is not None and error.response.status_code < 500
            if refused or isinstance(error, requests.ConnectTimeout):
                break
        except ValueError:
            raise Altered("the download's SHA-256 is not the original's") from None
    raise Unavailable(failure)
