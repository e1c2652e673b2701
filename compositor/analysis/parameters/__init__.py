"""The tuning parameters of the analysis, in one frozen dataclass for each stage.

To vary a value, pass a modified copy to `pipeline.find_screens`:

    AnalysisParameters(recognition=RecognitionParameters(min_inlier_ratio=0.6))

A field that ends in `_widths` is in page widths unless its comment says otherwise. Luma is in 8-bit code
values, and energy is the mean square of band-passed luma.
"""

from dataclasses import dataclass, field

from compositor.analysis.parameters.baseline import BaselineParameters
from compositor.analysis.parameters.detection import (
    BrightnessProposalParameters,
    ClusteringParameters,
    CropParameters,
    DeckScoringParameters,
    DetectionParameters,
    HintProposalParameters,
    KeypointProposalParameters,
    SearchBudgetParameters,
    VerificationParameters,
)
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.analysis.parameters.registration import RegistrationParameters
from compositor.analysis.parameters.sampling import (
    KeyframeScanParameters,
    OpticalFlowParameters,
    SamplingParameters,
    ShotParameters,
)
from compositor.analysis.parameters.shown_content import AnnotationSelectionParameters, ScreenExtentParameters
from compositor.analysis.parameters.timeline import (
    ChapterParameters,
    ColorVariantParameters,
    LabelingParameters,
    TransitionParameters,
    WipeParameters,
)
from compositor.analysis.parameters.tracking import (
    CameraMotionParameters,
    KalmanParameters,
    ShutterParameters,
    TrackingParameters,
)


@dataclass(frozen=True)
class AnalysisParameters:
    """The parameters of every stage."""

    optical_flow: OpticalFlowParameters = field(default_factory=OpticalFlowParameters)
    sampling: SamplingParameters = field(default_factory=SamplingParameters)
    shots: ShotParameters = field(default_factory=ShotParameters)
    keyframe_scan: KeyframeScanParameters = field(default_factory=KeyframeScanParameters)
    recognition: RecognitionParameters = field(default_factory=RecognitionParameters)
    registration: RegistrationParameters = field(default_factory=RegistrationParameters)
    brightness_proposals: BrightnessProposalParameters = field(default_factory=BrightnessProposalParameters)
    keypoint_proposals: KeypointProposalParameters = field(default_factory=KeypointProposalParameters)
    hint_proposals: HintProposalParameters = field(default_factory=HintProposalParameters)
    crop: CropParameters = field(default_factory=CropParameters)
    verification: VerificationParameters = field(default_factory=VerificationParameters)
    search_budget: SearchBudgetParameters = field(default_factory=SearchBudgetParameters)
    detection: DetectionParameters = field(default_factory=DetectionParameters)
    clustering: ClusteringParameters = field(default_factory=ClusteringParameters)
    camera_motion: CameraMotionParameters = field(default_factory=CameraMotionParameters)
    kalman: KalmanParameters = field(default_factory=KalmanParameters)
    shutter: ShutterParameters = field(default_factory=ShutterParameters)
    tracking: TrackingParameters = field(default_factory=TrackingParameters)
    labeling: LabelingParameters = field(default_factory=LabelingParameters)
    color_variants: ColorVariantParameters = field(default_factory=ColorVariantParameters)
    transitions: TransitionParameters = field(default_factory=TransitionParameters)
    wipe: WipeParameters = field(default_factory=WipeParameters)
    screen_extent: ScreenExtentParameters = field(default_factory=ScreenExtentParameters)
    annotation_selection: AnnotationSelectionParameters = field(default_factory=AnnotationSelectionParameters)
    baseline: BaselineParameters = field(default_factory=BaselineParameters)
    deck_scoring: DeckScoringParameters = field(default_factory=DeckScoringParameters)
    chapters: ChapterParameters = field(default_factory=ChapterParameters)


DEFAULT_ANALYSIS_PARAMETERS = AnalysisParameters()
