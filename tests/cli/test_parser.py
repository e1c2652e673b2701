"""Usage errors and `--help`."""

import re
import subprocess
import sys

import pytest

from compositor.cli.main import main
from compositor.cli.parser import SUBCOMMANDS


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("talk.mp4 -o out.mp4", "at least one deck"),
        ("--plan plan.json -o out.mp4 --screen 1,2", "which --plan skips"),
        ("--plan plan.json -o out.mp4 --save-plan new.json", "not allowed with argument --plan"),
        ("talk.mp4 deck.pdf -o out.mp4 --start soon", "--start: expected seconds or [H:]M:S, got 'soon'"),
        ("talk.mp4 deck.pdf -o out.mp4 --screen 1,2,3", "got '1,2,3'"),
        ("talk.mp4 deck.pdf -o out.mp4 --screen left,top", "got 'left,top'"),
    ],
)
def test_parser_prints_one_line_when_usage_is_invalid(capsys, command_line, expected_message):
    with pytest.raises(SystemExit, match="2"):
        main(command_line.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line


@pytest.mark.parametrize("command_name", ["", *SUBCOMMANDS])
def test_help_lists_common_options_first(capsys, monkeypatch, command_name):
    monkeypatch.setenv("PYTHON_COLORS", "0")
    with pytest.raises(SystemExit, match="0"):
        main([*command_name.split(), "--help"])
    headings = re.findall(r"(?m)^(\w.*):$", capsys.readouterr().out)
    assert next(heading for heading in headings if heading != "positional arguments") == "common options"


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from compositor.cli.main import main\n"
        "try: main(['--help'])\n"
        "finally: print(sorted({'av', 'cv2', 'numba', 'numpy', 'pymupdf', 'tqdm'} & set(sys.modules)))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.splitlines()[-1] == "[]"
