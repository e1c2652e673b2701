"""The `analyze` command."""

from pathlib import Path

from compositor.cli.main import main


def test_analyze_writes_plan_and_track_silently_when_quiet(workspace, capsys):
    assert main(["analyze", "talk.mp4", "deck.pdf", "-o", "p.json", "--track", "t.csv", "-q"]) == 0
    assert Path("p.json").read_bytes() == Path("plan.json").read_bytes()
    assert Path("t.csv").read_text().startswith("frame,time,screen,state,deck,page,part,confidence,x0,y0")
    assert capsys.readouterr().out == ""
