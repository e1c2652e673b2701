"""The settings of every stage of calibration and measurement, in one value."""

from dataclasses import dataclass, field

from compositor.matting.accumulation import AccumulationParameters
from compositor.matting.additions import AdditionParameters
from compositor.matting.blemishes import BlemishParameters
from compositor.matting.elements import ElementParameters
from compositor.matting.evidence import EvidenceParameters
from compositor.matting.fixtures import FixtureParameters
from compositor.matting.flat_field import FlatFieldParameters
from compositor.matting.intervals import IntervalParameters
from compositor.matting.occlusion import OcclusionParameters
from compositor.matting.reveals import RevealParameters
from compositor.matting.sampling import SamplingParameters
from compositor.matting.states import StateParameters


@dataclass(frozen=True)
class MeasurementParameters:
    """Settings of `calibrate_shot` and `measure_span`."""

    sampling: SamplingParameters = field(default_factory=SamplingParameters)
    occlusion: OcclusionParameters = field(default_factory=OcclusionParameters)
    flat_field: FlatFieldParameters = field(default_factory=FlatFieldParameters)
    fixtures: FixtureParameters = field(default_factory=FixtureParameters)
    blemishes: BlemishParameters = field(default_factory=BlemishParameters)
    accumulation: AccumulationParameters = field(default_factory=AccumulationParameters)
    elements: ElementParameters = field(default_factory=ElementParameters)
    evidence: EvidenceParameters = field(default_factory=EvidenceParameters)
    states: StateParameters = field(default_factory=StateParameters)
    additions: AdditionParameters = field(default_factory=AdditionParameters)
    reveals: RevealParameters = field(default_factory=RevealParameters)
    intervals: IntervalParameters = field(default_factory=IntervalParameters)

    max_flat_range_signal: float = 0.05  # The local range of the page where blemishes are looked for.
    same_image_codes: float = 8.0  # A sample that is within this of the last one keeps its occluders.
    transition_seconds: float = 0.4  # At either end of a span.
    min_transient_cells: int = 4  # Of an addition, that the next plate lacks.
    # Sigmas of a frame at an edge, as fractions of the local range, for a fixed and for a moving camera.
    fixed_edge_error: float = 0.07
    moving_edge_error: float = 0.14


DEFAULT_MEASUREMENT_PARAMETERS = MeasurementParameters()
