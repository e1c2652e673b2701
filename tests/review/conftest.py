"""Fixtures that open and serve the plan of the shared lecture."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from threading import Thread

import httpx
import pytest
from msgspec.structs import replace

from compositor.plan.storage import load_plan, serialize_plan
from compositor.review.document import PlanDocument
from compositor.review.server import ReviewServer
from compositor.review.session import ReviewSession

REQUEST_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RunningServer:
    """A review server's URL, the document that it edits, and a client for that URL."""

    url: str
    document: PlanDocument
    client: httpx.Client


@pytest.fixture
def document(workspace):
    return PlanDocument(workspace / "plan.json")


@pytest.fixture
def start_server(workspace):
    """Yield a function that serves the plan on a free loopback port. Its keywords replace plan fields."""
    with ExitStack() as stack:

        def start_server(**plan_fields):
            plan_path = workspace / "plan.json"
            plan_path.write_bytes(serialize_plan(replace(load_plan(plan_path), **plan_fields), workspace))
            session = stack.enter_context(closing(ReviewSession(PlanDocument(plan_path))))
            server = ReviewServer(session)
            thread = Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            client = httpx.Client(base_url=server.url, timeout=REQUEST_TIMEOUT_SECONDS, trust_env=False)
            return RunningServer(server.url, session.document, stack.enter_context(client))

        yield start_server
