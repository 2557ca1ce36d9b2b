"""Which requests a server answers: by their Host, their Origin and their token."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from collections.abc import Collection

TOKEN_VARIABLE = "DRIFTCL_TOKEN"


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """A web page can send requests to a local port, under a name of its own or from its origin."""

    def __init__(self, host: str, token: str | None, allowed_hosts: Collection[str]) -> None:
        self._is_local = is_loopback(host)
        if not (self._is_local or token):
            raise ValueError(
                f"--host {host} can be reached from other machines, so it needs a token: set "
                f"{TOKEN_VARIABLE}, or give --token-file"
            )
        own = [] if self._is_local else [host, socket.gethostname()]
        self._names = {name.lower() for name in ["localhost", "127.0.0.1", *own, *allowed_hosts]}
        self._token = token.encode() if token else None

    def refusal(self, headers: dict[bytes, bytes], needs_token: bool) -> tuple[int, str] | None:
        """The status and the message, if the request is refused."""
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not self._is_own(
            host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]
        ):
            return 403, "this Host is not the server's; to allow it, start with --allow-host NAME"
        origin = headers.get(b"origin")
        if origin is not None and origin.decode("latin-1").lower().partition("://")[2] != host:
            return 403, "requests from another Origin are refused"
        if self._token is not None and needs_token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                return 401, "send the server's token, as Authorization: Bearer TOKEN"
        return None

    def _is_own(self, name: str) -> bool:
        if name in self._names:
            return True
        address = _address(name)
        return address is not None and (address.is_loopback or not self._is_local)
