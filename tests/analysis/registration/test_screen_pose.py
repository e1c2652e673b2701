import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.synthetic_lecture import FRAME_SIZE, SCREEN

from compositor.analysis.parameters.registration import RegistrationParameters
from compositor.analysis.registration.screen_pose import ScreenPose, Trajectory


@given(st.lists(st.floats(-20, 20), min_size=2, max_size=30))
def test_to_position_reproduces_every_frame_within_tolerance(shifts):
    corners = SCREEN.corners + np.cumsum(shifts)[:, None, None]
    times = [0.04 * index for index in range(len(shifts))]
    pose = ScreenPose(SCREEN, (), trajectory=Trajectory(0, corners, 0.0))
    position = pose.to_position(range(len(shifts)), times, RegistrationParameters())
    actual = np.array([position.get_placement(FRAME_SIZE, time).corners for time in times])
    assert np.abs(actual - corners).max() < (0.06 if position.path else 0.31)
