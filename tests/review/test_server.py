"""The HTTP API, through a client on loopback."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from threading import Event
from urllib.parse import urlsplit

import numpy as np
import pytest
from support.synthetic_lecture import SCREEN

from compositor.analysis.recognition.page_database import PageDatabase
from compositor.cli.main import main

POLL_INTERVAL_SECONDS = 0.05
EVENT_TIMEOUT_SECONDS = 60


def parse_packet_header(response):
    """Return the JSON header of a frame packet, which follows its length in 4 bytes."""
    header_length = int.from_bytes(response.content[:4], "little")
    return json.loads(response.content[4 : 4 + header_length])


def wait_for_job(client):
    """Poll until the background job has ended, and return its status."""
    while (status := client.post("api/status").json())["state"] == "running":
        time.sleep(POLL_INTERVAL_SECONDS)
    return status


def test_server_rejects_request_when_host_or_origin_differs(start_server):
    server = start_server()
    url = urlsplit(server.url)
    edit = {"type": "SetPassThrough", "screen": 0, "time": 1}
    assert url.hostname == "127.0.0.1"
    for headers in (
        {"Host": f"elsewhere.test:{url.port}"},
        {"Host": "localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert server.client.post("api/edit", json=edit, headers=headers).status_code == HTTPStatus.FORBIDDEN
        assert server.client.get("thumbnails/0", headers=headers).status_code == HTTPStatus.FORBIDDEN
    assert server.document.is_saved
    response = server.client.post("api/edit", json=edit, headers={"Origin": f"http://{url.netloc}"})
    assert not response.json()["isSaved"]
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_server_serves_only_its_routes_below_secret_url(start_server):
    client = start_server().client
    assert client.get("").headers["Content-Type"].startswith("text/html")
    for path in (
        "../",
        "../main.js",
        "server.py",
        "plan.json",
        "other.pdf",
        "%2e%2e/plan.py",
        "thumbnails/-1",
    ):
        assert client.get(path).status_code == HTTPStatus.NOT_FOUND
    assert client.post("../api/plan").status_code == HTTPStatus.NOT_FOUND
    assert client.get("api/undo").status_code == HTTPStatus.METHOD_NOT_ALLOWED


def test_server_returns_error_and_writes_nothing_when_request_is_invalid(start_server, workspace):
    client = start_server().client
    original_paths = sorted(workspace.iterdir())
    for route, body, expected_message in (
        ("edit", {"type": "Unknown"}, "not valid"),
        ("frame", {"time": -1}, "not valid"),
        ("proposals", {"time": 1, "points": [[900, 5]]}, "outside the frame"),
        ("render", {"file_name": "../out.mp4"}, "without a directory"),
        ("render", {"file_name": str(workspace / "out.mp4")}, "without a directory"),
        ("render", {"file_name": "talk.mp4", "overwrite": True}, "also an input"),
        ("render", {"file_name": "out.mp4", "preset": "plan.json"}, "no preset"),
    ):
        response = client.post(f"api/{route}", json=body)
        assert response.status_code == HTTPStatus.BAD_REQUEST
        assert expected_message in response.json()["error"]
    assert client.get("thumbnails/99").status_code == HTTPStatus.BAD_REQUEST
    assert sorted(workspace.iterdir()) == original_paths


def test_edit_route_snaps_boundaries_to_frames(start_server):
    server = start_server()
    server.client.post("api/edit", json={"type": "SplitSpan", "screen": 0, "time": 1.234})
    server.client.post("api/edit", json={"type": "MoveBoundary", "screen": 0, "time": 2.5, "new_time": 2.777})
    assert [span.start for span in server.document.plan.screens[0].spans[:3]] == [0, 1.2, 2.7]


def test_frame_packet_omits_textures_when_client_has_cached_them(start_server):
    client = start_server().client
    first_header = parse_packet_header(client.post("api/frame", json={"time": 1.05}))
    request = {"time": 1, "steps": -2, "cached_texture_keys": list(first_header["textureGroups"])}
    second_header = parse_packet_header(client.post("api/frame", json=request))
    assert (first_header["time"], second_header["time"]) == (1.0, 0.8)
    page_texture_key = second_header["screens"][0]["layer"]["textureKeys"][0]
    assert page_texture_key in first_header["textureGroups"]
    assert page_texture_key not in second_header["textureGroups"]


def test_frame_packet_is_served_when_page_database_is_being_built(start_server, monkeypatch):
    build_started = Event()
    frame_received = Event()

    def build_database_after_frame(*arguments):
        build_started.set()
        assert frame_received.wait(EVENT_TIMEOUT_SECONDS)
        return PageDatabase(*arguments)

    monkeypatch.setattr("compositor.review.session.PageDatabase", build_database_after_frame)
    client = start_server().client
    with ThreadPoolExecutor(1) as executor:
        ranking = executor.submit(client.post, "api/ranking", json={"screen": 0, "time": 8})
        assert build_started.wait(EVENT_TIMEOUT_SECONDS)
        header = parse_packet_header(client.post("api/frame", json={"time": 1, "source_only": True}))
        frame_received.set()
    assert header["time"] == 1
    assert ranking.result().json()["slideIndices"][0] == 4


def test_proposals_route_aligns_matching_page_when_given_one_point(start_server):
    client = start_server(screens=()).client
    best_proposal = client.post("api/proposals", json={"time": 8, "points": [[250, 200]]}).json()[0]
    assert best_proposal["slide"]["page"] == 5
    assert np.abs(best_proposal["outline"]["corners"] - SCREEN.corners).max() < 1


def test_background_job_is_exclusive_and_can_be_stopped(start_server, workspace):
    client = start_server().client
    assert client.post("api/render", json={"file_name": "out.mp4"}).json()["state"] == "running"
    assert "a job is running" in client.post("api/render", json={"file_name": "two.mp4"}).json()["error"]
    client.post("api/stop")
    assert wait_for_job(client)["state"] == "stopped"
    assert not (workspace / "out.mp4").exists()


def test_background_job_reports_error_when_input_is_missing(start_server, workspace):
    client = start_server().client
    (workspace / "deck.pdf").unlink()
    client.post("api/render", json={"file_name": "out.mp4"})
    status = wait_for_job(client)
    assert status["state"] == "failed"
    assert "deck.pdf" in status["message"]


@pytest.mark.parametrize(
    ("plan_name", "expected_message"), [("absent.json", "cannot read"), ("plan.json", "cannot listen")]
)
def test_review_command_prints_one_line_when_plan_is_missing_or_port_is_in_use(
    workspace, capsys, plan_name, expected_message
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert main(["review", plan_name, "--no-browser", "--port", str(port)]) == 1
    (error_line,) = capsys.readouterr().err.splitlines()
    assert expected_message in error_line
