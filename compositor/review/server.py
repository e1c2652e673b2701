"""The HTTP routes of a review session. No request can name a file to read."""

import secrets
import socket
from collections.abc import Callable
from http import HTTPStatus
from importlib import resources
from pathlib import PurePath
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route

from compositor import shaders
from compositor.core.errors import EnhanceError, InputError
from compositor.core.text import escape_unprintable
from compositor.review.document import OverwriteConflictError
from compositor.review.edits import Edit, ScreenOutline, SpanReference
from compositor.review.origin_middleware import SameOriginMiddleware
from compositor.review.preview import FrameRequest
from compositor.review.session import RenderRequest, ReviewSession, SaveRequest, ScreenHintRequest

LOOPBACK_ADDRESS = "127.0.0.1"
URL_TOKEN_BYTES = 16
SHUTDOWN_TIMEOUT_SECONDS = 5  # For requests that are in progress when the server is stopped.
MEDIA_TYPE_BY_SUFFIX = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
THUMBNAIL_HEADERS = {"Cache-Control": "private, max-age=86400"}  # Safe, since each session has a new URL.


class ReviewServer:
    """An HTTP server for `session` at `url`. It listens once constructed. A `port` of 0 picks a free port."""

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        """Listen on `port` of the loopback address, or raise `InputError`. `run` serves the requests."""
        try:
            self._socket = socket.create_server((LOOPBACK_ADDRESS, port))
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot listen on port {port} ({error}): choose another, or leave out --port"
            ) from error
        # Every user of the machine can reach loopback, so the URL contains a secret token.
        root_path = f"/{secrets.token_urlsafe(URL_TOKEN_BYTES)}"
        self.url = f"http://{LOOPBACK_ADDRESS}:{self._socket.getsockname()[1]}{root_path}/"
        app = Starlette(
            routes=[Mount(root_path, routes=[*_create_session_routes(session), *_create_static_routes()])],
            middleware=[Middleware(SameOriginMiddleware)],
            exception_handlers={EnhanceError: _create_error_response},
        )
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                log_level="error",
                ws="none",
                proxy_headers=False,
                timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
            )
        )

    def run(self) -> None:
        """Serve until `stop` is called or, on the main thread, until a signal, which is then raised again."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return. May be called from any thread."""
        self._server.should_exit = True


def _create_session_routes(session: ReviewSession) -> list[Route]:
    """Return the routes that call the methods of `session`."""

    def serve_thumbnail(request: Request) -> Response:
        jpeg = session.get_thumbnail(request.path_params["index"])
        return Response(jpeg, media_type="image/jpeg", headers=THUMBNAIL_HEADERS)

    return [
        _create_api_route("project", session.get_project_view),
        _create_api_route("shaders", lambda: shaders.load_shader_sources(shaders.WEBGL, "preview")),
        _create_api_route("plan", session.get_plan_view),
        _create_api_route("titles", session.list_slide_titles),
        _create_api_route("frame", session.build_frame_packet, FrameRequest),
        _create_api_route("ranking", session.rank_pages, SpanReference),
        _create_api_route("proposals", session.propose_screens, ScreenHintRequest),
        _create_api_route("edit", session.apply_edit, Edit),
        _create_api_route("undo", session.undo_edit),
        _create_api_route("redo", session.redo_edit),
        _create_api_route("save", session.save_plan, SaveRequest),
        _create_api_route("render", session.start_render, RenderRequest),
        _create_api_route("analyze", session.start_analysis, ScreenOutline),
        _create_api_route("status", session.get_job_status),
        _create_api_route("stop", session.stop_job),
        Route("/thumbnails/{index:int}", serve_thumbnail),
    ]


def _create_api_route(name: str, handler: Callable[..., object], body_type: Any = None) -> Route:
    """Return the route `POST /api/<name>`, which calls `handler` on a worker thread.

    With a `body_type`, the JSON body is decoded as that type and passed to `handler`. A result of type
    `bytes` is sent as it is, and any other as JSON.
    """

    async def handle_request(request: Request) -> Response:
        try:
            arguments = [msgspec.json.decode(await request.body(), type=body_type)] if body_type else []
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"the request to api/{name} is not valid ({error}): correct it, or reload the page"
            ) from error
        result = await run_in_threadpool(handler, *arguments)
        if isinstance(result, bytes):
            return Response(result, media_type="application/octet-stream")
        return Response(msgspec.json.encode(result), media_type="application/json")

    return Route(f"/api/{name}", handle_request, methods=["POST"])


def _create_static_routes() -> list[Route]:
    """Return a route for each file in `static/`. The files are read now, so no URL reaches the disk."""
    return [
        _create_file_route(file.name, file.read_bytes(), media_type)
        for file in (resources.files(__package__) / "static").iterdir()
        if (media_type := MEDIA_TYPE_BY_SUFFIX.get(PurePath(file.name).suffix))
    ]


def _create_file_route(file_name: str, content: bytes, media_type: str) -> Route:
    url_path = "/" if file_name == "index.html" else f"/{file_name}"
    return Route(url_path, lambda _request: Response(content, media_type=media_type))


def _create_error_response(_request: Request, error: Exception) -> Response:
    """Return `error` as JSON. The status 409 tells the client that it may retry with `overwrite`."""
    status = HTTPStatus.CONFLICT if isinstance(error, OverwriteConflictError) else HTTPStatus.BAD_REQUEST
    return JSONResponse({"error": escape_unprintable(str(error))}, status)
