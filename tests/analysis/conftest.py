from functools import partial

import pytest

from compositor.analysis.pipeline import find_screens


@pytest.fixture
def use_parameters(monkeypatch):
    """Return a function that makes later jobs pass its `AnalysisParameters` to the analysis."""

    def set_parameters(parameters):
        monkeypatch.setattr(
            "compositor.jobs.analyze.find_screens", partial(find_screens, parameters=parameters)
        )

    return set_parameters
