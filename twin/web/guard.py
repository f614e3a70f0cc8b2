"""Who is answered, and how often: the checks that every request passes first."""

import base64
import hmac
import ipaddress
import time
from collections import OrderedDict
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

RATE = 100.0  # requests a second from one address; a client that walks the graph one query at a time stays below it
BURST = 1000  # requests that may come at once
REMEMBERED = 10_000  # addresses, beyond which the one that was silent longest starts afresh
PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Allowance:
    """A bucket of BURST requests for each address, which fills at RATE."""

    def __init__(self) -> None:
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def grants(self, address: str, now: float) -> bool:
        left, then = self._buckets.pop(address, (BURST, now))
        left = min(BURST, left + (now - then) * RATE)
        self._buckets[address] = (left - (left >= 1), now)
        if len(self._buckets) > REMEMBERED:
            self._buckets.popitem(last=False)
        return left >= 1


class Guard:
    """With a token, whoever shows it is answered. Without one, only this machine is, and only by a loopback name."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token, self._allowance = app, token, Allowance()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(PRIVATE)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_private)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, address = Headers(scope=scope), (scope.get("client") or [""])[0]
        if _from_another_site(scope, headers):
            return _refused(403, "the request comes from another site's page; open this server's own")
        if self._token is None and not (is_loopback(address) and is_loopback(_host_name(headers))):
            return _refused(403, "without a token, only localhost is served; start the server with RAILTWIN_TOKEN set")
        if not self._allowance.grants(address, time.monotonic()):
            return _refused(429, f"over {RATE:g} requests a second; slow down", {"Retry-After": "1"})
        if self._token is not None and not hmac.compare_digest(_shown_token(headers), self._token.encode()):
            hint = "send it as `Authorization: Bearer TOKEN`, or as the password of any user name"
            return _refused(401, f"the token is missing or wrong; {hint}", {"WWW-Authenticate": 'Basic realm="twin"'})
        return None


def _refused(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)


def _host_name(headers: Headers) -> str:
    """The name that the client asked for. A site that points its own name at this machine still sends that name."""
    with suppress(ValueError):
        return urlsplit(f"//{headers.get('host', '')}").hostname or ""
    return ""


def _from_another_site(scope: Scope, headers: Headers) -> bool:
    """Browsers say so in either header, and a page can forge neither. A link to the report may be followed."""
    if "origin" in headers and headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower():
        return True
    link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not link


def _shown_token(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
