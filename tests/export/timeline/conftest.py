"""Fixtures of the timeline tests."""

import pytest


@pytest.fixture(scope="session")
def otio():
    """Return OpenTimelineIO, an independent reader that is optional because it must be compiled."""
    return pytest.importorskip("opentimelineio")
