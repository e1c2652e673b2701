"""The exposure fit, and the residual that it leaves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compositor.matting.residual import ExposureParameters, compute_residual, fit_exposure

SHAPE = (90, 120)


def make_plate():
    """Return a float32 RGB gradient with a dark band along its top."""
    plate = np.linspace((120, 150, 140), (160, 200, 190), SHAPE[1], dtype=np.float32) * np.ones(
        (SHAPE[0], 1, 1), np.float32
    )
    plate[:15] *= 0.4
    return plate


@settings(max_examples=20)
@given(gain=st.floats(0.7, 1.25), occluded_fraction=st.floats(0, 0.7))
def test_fit_exposure_leaves_only_the_occluder_in_the_residual(gain, occluded_fraction):
    plate = make_plate()
    random = np.random.default_rng(0)
    camera = (gain * plate + random.normal(0, 1, plate.shape)).astype(np.float32)
    column_count = round(occluded_fraction * SHAPE[1])
    camera[:, :column_count] = (15, 12, 10)
    exposure = fit_exposure(plate, camera, np.ones(SHAPE, bool))
    z_score = compute_residual(camera, exposure.apply(plate), np.zeros(SHAPE, np.float32), exposure).z_score
    assert exposure.is_matched
    assert np.percentile(z_score[:, column_count:], 99) < 4
    assert z_score[:, :column_count].min(initial=99) > 10


def test_fit_exposure_is_unmatched_when_the_image_is_unrelated():
    camera = np.random.default_rng(0).uniform(0, 255, (*SHAPE, 3)).astype(np.float32)
    assert not fit_exposure(make_plate(), camera, np.ones(SHAPE, bool)).is_matched


def test_fit_exposure_finds_the_gain_when_the_background_clips():
    scene = make_plate() * 2.2
    plate = np.minimum(scene, 255)
    camera = np.minimum(scene * 1.15, 255)
    exposure = fit_exposure(plate, camera, np.ones(SHAPE, bool))
    assert np.abs(exposure.apply(plate, camera) - camera).max() < 5


@pytest.mark.parametrize("gain", [1.4, 1.6])
def test_fit_exposure_recovers_the_gain_when_only_the_frame_clips(gain):
    plate = make_plate() * 1.2
    noise = np.random.default_rng(0).normal(0, 1, plate.shape)
    camera = np.minimum(gain * plate + noise, 255).astype(np.float32)
    assert np.mean(camera[..., 1] == 255) > 0.7
    exposure = fit_exposure(plate, camera, np.ones(SHAPE, bool))
    assert exposure.is_matched
    assert exposure.gain_change == pytest.approx(gain - 1, abs=0.02)
    assert np.abs(exposure.apply(plate) - np.minimum(gain * plate, 255)).max() < 2


def test_exposure_apply_raises_a_clipped_reference_to_a_darker_frame_but_not_to_an_occluder():
    scene = make_plate() * 1.6
    plate = np.minimum(scene, 255)
    camera = scene * 0.75
    occluder = np.s_[60:, 100:]
    camera[occluder] = 20
    expected = fit_exposure(plate, camera, np.ones(SHAPE, bool)).apply(plate, camera)
    assert np.abs(expected - camera)[:60].max() < 5
    assert expected[occluder].min() > 150


@pytest.mark.parametrize(("max_gain", "is_found"), [(1.8, False), (3.0, True), (100.0, True)])
def test_fit_exposure_searches_up_to_max_gain(max_gain, is_found):
    plate = make_plate() / 2
    exposure = fit_exposure(
        plate, 2.2 * plate, np.ones(SHAPE, bool), None, ExposureParameters(max_gain=max_gain)
    )
    assert (exposure.gain_change == pytest.approx(1.2, abs=0.03)) == is_found
