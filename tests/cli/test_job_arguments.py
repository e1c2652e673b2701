from argparse import Namespace
from pathlib import Path

from compositor import load_options
from compositor.cli.job_arguments import resolve_options


def test_resolve_options_accepts_output_named_as_builtin_preset():
    assert resolve_options(Namespace(preset="archive"), Path("archive")) == load_options("archive")
