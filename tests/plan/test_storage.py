import json
from pathlib import Path

import pytest

from compositor import InputError, load_plan
from compositor.plan.storage import PLAN_VERSION, serialize_plan

DATA_DIRECTORY = Path(__file__).parent / "data"
VERSION_1_PATH = DATA_DIRECTORY / "version-1.plan.json"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_serialize_plan_preserves_every_field_of_stored_version(version):
    path = DATA_DIRECTORY / f"version-{version}.plan.json"
    stored_document = json.loads(path.read_bytes())
    assert stored_document["version"] == version
    document = json.loads(serialize_plan(load_plan(path), DATA_DIRECTORY))
    del document["provenance"]
    assert document == stored_document | {"version": PLAN_VERSION}


def test_load_plan_resolves_paths_against_plan_directory():
    assert load_plan(VERSION_1_PATH).video.path == DATA_DIRECTORY.resolve() / "media" / "talk.mp4"


def test_load_plan_reads_element_states_of_version_3():
    span = load_plan(DATA_DIRECTORY / "version-3.plan.json").screens[0].spans[0]
    assert [element.state for element in span.elements] == ["hidden", "changed", "added", "shown"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_load_plan_returns_same_plan_however_editor_saves_it(tmp_path, encoding, newline):
    text = VERSION_1_PATH.read_text(encoding="utf-8").replace("deck.pdf", "théorème.pdf")
    (tmp_path / "original.json").write_text(text, encoding="utf-8")
    (tmp_path / "plan.json").write_text(text, encoding=encoding, newline=newline)
    assert load_plan(tmp_path / "plan.json") == load_plan(tmp_path / "original.json")


def test_load_plan_names_remedy_when_encoding_is_not_unicode(tmp_path):
    (tmp_path / "plan.json").write_text('{"version": 1, "title": "théorème"}', encoding="cp1252")
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_plan(tmp_path / "plan.json")


@pytest.mark.parametrize(
    ("original", "replacement", "cause"),
    [
        ('"version": 1', '"version": 99', "newer release"),
        ('"page": 3', '"page": 5', "no page 5"),
        ('"page": 3', '"page": 0', ">= 1"),
        ('"confidence": 0.97', '"confidense": 0.97', "confidense"),
        ('"start": 4.5', '"start": 4.2', "overlap"),
        ("[100, 50], [900, 60]", "[900, 60], [100, 50]", "top left"),
        ('"start": 0.0, "title"', '"start": 1.0, "title"', "start at 0"),
        ('"path": "deck.pdf"', '"path": 3', "path"),
        ('"decks"', "decks", "not a valid plan"),
    ],
)
def test_load_plan_reports_cause_when_plan_is_invalid(tmp_path, original, replacement, cause):
    content = VERSION_1_PATH.read_bytes().replace(original.encode(), replacement.encode())
    (tmp_path / "plan.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_plan(tmp_path / "plan.json")
