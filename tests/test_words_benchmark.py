from importlib import import_module
from pathlib import Path

import pytest


def test_load_lectures_exits_with_remedy_when_there_is_one_lecture(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[1] / "benchmarks")
    (tmp_path / "tides").mkdir()
    (tmp_path / "tides" / "truth.json").write_text("{}")
    with pytest.raises(SystemExit, match="give at least 2"):
        import_module("words").load_lectures(tmp_path)
