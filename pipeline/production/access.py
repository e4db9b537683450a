"""Where the server listens, and whom it answers."""

import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.errors import UserError
from pipeline.production.protocol import Reply, refusal

TOKEN = "RNNLAB_TOKEN"
_PORT = re.compile(r":\d+$")
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = ""
    is_loopback: bool = True

    @classmethod
    def of(cls, host: str, no_token: bool) -> "Access":
        try:
            is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            raise UserError(
                f"--host: {host!r} is no IP address. Give one, such as 127.0.0.1 or 0.0.0.0."
            ) from None
        token = "" if no_token else os.environ.get(TOKEN, "").strip()
        if not (is_loopback or token or no_token):
            raise UserError(
                f"other machines can reach {host}. Set {TOKEN} to a secret that clients send as "
                "`Authorization: Bearer ...`, or pass --no-token to answer everyone."
            )
        return cls(host, token, is_loopback)

    @property
    def name(self) -> str:
        """As a URL has it."""
        return f"[{self.host}]" if ":" in self.host else self.host

    def listen(self, port: int) -> socket.socket:
        """Bound, not yet accepting. Only a socket that names TCP gets asyncio's TCP_NODELAY."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        bound = socket.socket(family, proto=socket.IPPROTO_TCP)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            bound.bind((self.host, port))
        except (OSError, OverflowError) as error:
            bound.close()
            raise UserError(
                f"port {port} is taken, or not to be had on {self.host} ({error}). Choose "
                "another with --port."
            ) from None
        return bound

    def refuse(self, headers: Mapping[str, str], needs_token: bool = True) -> Reply | None:
        # A web page can point a name of its own at 127.0.0.1, and so read a local server.
        asked = _PORT.sub("", headers.get("host", self.name)).lower()
        if self.is_loopback and asked not in (self.name, *LOOPBACK_NAMES):
            return refusal(f"the request names another host. Send `Host: {self.name}`.", 403)
        if self.token and needs_token:
            scheme, _, sent = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(sent.strip().encode("latin-1"), os.fsencode(self.token))
            if scheme.lower() != "bearer" or not right:
                return refusal(f"send the server's {TOKEN} as `Authorization: Bearer ...`.", 401)
        return None
