"""Put the sharp PDF slides back into a camera recording of a talk. docs/api.md is the reference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compositor.api import analyze, enhance, render_plan
    from compositor.batch.outcome import Outcome
    from compositor.batch.runner import BatchResult, run_batch
    from compositor.core.errors import (
        BusyError,
        ClusterError,
        EnhanceError,
        InputError,
        NoMatchError,
        OutputError,
    )
    from compositor.demo.run import run_demo
    from compositor.jobs.debug_views import write_debug_views
    from compositor.jobs.enhance import Result
    from compositor.jobs.export import ExportResult, export_plan
    from compositor.jobs.match import MatchResult, match
    from compositor.options import Options, load_options
    from compositor.plan.model import Plan
    from compositor.plan.storage import load_plan

__all__ = [
    "BatchResult",
    "BusyError",
    "ClusterError",
    "EnhanceError",
    "ExportResult",
    "InputError",
    "MatchResult",
    "NoMatchError",
    "Options",
    "Outcome",
    "OutputError",
    "Plan",
    "Result",
    "analyze",
    "enhance",
    "export_plan",
    "load_options",
    "load_plan",
    "match",
    "render_plan",
    "run_batch",
    "run_demo",
    "write_debug_views",
]

# Names are imported on first use, so that `--help` does not wait for the numeric libraries.
_NAMES_BY_MODULE = {
    "api": ("analyze", "enhance", "render_plan"),
    "batch.outcome": ("Outcome",),
    "batch.runner": ("BatchResult", "run_batch"),
    "core.errors": ("BusyError", "ClusterError", "EnhanceError", "InputError", "NoMatchError", "OutputError"),
    "demo.run": ("run_demo",),
    "jobs.debug_views": ("write_debug_views",),
    "jobs.enhance": ("Result",),
    "jobs.export": ("ExportResult", "export_plan"),
    "jobs.match": ("MatchResult", "match"),
    "options": ("Options", "load_options"),
    "plan.model": ("Plan",),
    "plan.storage": ("load_plan",),
}


def __getattr__(name: str) -> Any:
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module_name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
