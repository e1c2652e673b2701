"""Host and Origin checks and security headers, which keep other websites from using the loopback server."""

import re
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is allowed, since a tunnel may forward a different one. Any other host name means DNS rebinding.
LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SameOriginMiddleware:
    """ASGI middleware that rejects cross-origin requests, and adds `SECURITY_HEADERS` to every response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and not _is_same_origin(Headers(scope=scope)):
            app = PlainTextResponse(
                "the request's Host or Origin is not this server: open the URL that the command printed",
                HTTPStatus.FORBIDDEN,
            )
        await app(scope, receive, send_with_security_headers)


def _is_same_origin(headers: Headers) -> bool:
    """Return whether the request names a loopback host, and was not started by another origin."""
    host = headers.get("host", "")
    return bool(
        LOOPBACK_HOST_PATTERN.fullmatch(host)
        and headers.get("origin") in (None, f"http://{host}")
        and headers.get("sec-fetch-site") in (None, "none", "same-origin")
    )
