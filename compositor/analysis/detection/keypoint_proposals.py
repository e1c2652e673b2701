"""Screen proposals from the decks' content: SIFT features of a frame, matched against those of every page."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.detection import KeypointProposalParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.core.concurrency import open_thread_pool
from compositor.imaging.geometry import (
    MAX_POLYGON_COORDINATE,
    UNIT_SQUARE,
    Placement,
    apply_homography,
    is_convex,
)
from compositor.numeric.arrays import Array, Indices, Matrix, Plane, Points

SIFT_DESCRIPTOR_LENGTH = 128
FLANN_KD_TREE_ALGORITHM = 1
CLAHE_GRID_SIZE = (4, 4)
MAX_AREA_ENLARGEMENT = 2  # Of the pixel count, when an area is rectified.


class _Features(NamedTuple):
    points: Points  # (n, 2)
    descriptors: Array  # (n, 128)


class _FeatureIndex(NamedTuple):
    page_features: list[_Features]
    feature_pages: Indices  # The page of each feature in `flann_index`.
    flann_index: cv2.flann.Index | None  # None if the decks have too few features.


class KeypointProposer:
    """Indexes the pages' features on first use. With `executor`, they are extracted in the background."""

    def __init__(
        self,
        database: PageDatabase,
        parameters: KeypointProposalParameters = DEFAULT_ANALYSIS_PARAMETERS.keypoint_proposals,
        executor: Executor | None = None,
    ) -> None:
        self._parameters = parameters
        extract = partial(_extract_page_features, database, parameters)
        pages = range(len(database))
        self._pending_features = executor.map(extract, pages) if executor else map(extract, pages)

    def propose_placements(
        self, pyramid: LumaPyramid, area: Placement, excluded_areas: Sequence[Placement]
    ) -> list[tuple[Placement, int]]:
        """Return (placement, page index) pairs from the features in `area`, the most inliers first.

        Features inside `excluded_areas` are ignored. The placements are approximate and not verified.
        """
        parameters = self._parameters
        page_features, feature_pages, flann_index = self._index
        width, height = area.mean_size
        aspect_ratio = width / height
        pixel_count = min(parameters.max_frame_pixel_count, MAX_AREA_ENLARGEMENT * width * height)
        size = round((pixel_count * aspect_ratio) ** 0.5), round((pixel_count / aspect_ratio) ** 0.5)
        luma, in_frame_mask = pyramid.rectify(area, size)
        mask = in_frame_mask.astype(np.uint8)
        for excluded in excluded_areas:
            polygon = area.map_frame_to_page(excluded.corners) * size
            polygon = polygon.clip(-MAX_POLYGON_COORDINATE, MAX_POLYGON_COORDINATE)
            cv2.fillConvexPoly(mask, polygon.astype(np.int32), (0,))
        equalized = cv2.createCLAHE(parameters.clahe_clip_limit, CLAHE_GRID_SIZE).apply(luma.astype(np.uint8))
        features = _extract_features(equalized, parameters.frame_feature_count, mask, parameters)
        if flann_index is None or len(features.points) < parameters.min_inlier_count:
            return []

        neighbors, distances = flann_index.knnSearch(
            features.descriptors, parameters.neighbor_count, params={"checks": parameters.flann_check_count}
        )
        weights = np.maximum(1 - distances / (distances[:, -1:] + 1e-6), 0) ** 2
        scores = np.bincount(
            feature_pages[neighbors.astype(int)].ravel(), weights.ravel(), len(page_features)
        )
        fits = []
        for page in np.argsort(-scores)[: parameters.max_page_count].tolist():
            inlier_count, rectified_corners = _fit_page_corners(page_features[page], features, parameters)
            if inlier_count < parameters.min_inlier_count:
                continue
            corners = area.map_page_to_frame(rectified_corners / size)
            if is_convex(corners):
                fits.append((inlier_count, Placement(corners, pyramid.frame_size), page))
        return [(placement, page) for _, placement, page in sorted(fits, key=lambda fit: -fit[0])]

    @cached_property
    def _index(self) -> _FeatureIndex:
        """The features of all pages and their FLANN index. The first access waits for the extraction."""
        page_features = list(self._pending_features)
        feature_counts = [len(features.points) for features in page_features]
        feature_pages = np.repeat(np.arange(len(page_features)), feature_counts)
        if len(feature_pages) < self._parameters.min_inlier_count:
            return _FeatureIndex(page_features, feature_pages, None)
        descriptors = np.vstack([features.descriptors for features in page_features], dtype=np.float32)
        flann_index = _build_flann_index(descriptors, self._parameters.flann_tree_count)
        return _FeatureIndex(page_features, feature_pages, flann_index)


def _build_flann_index(descriptors: Matrix, tree_count: int) -> cv2.flann.Index:
    """Return reproducible randomized k-d trees of float32 `descriptors`.

    FLANN draws from OpenCV's thread-local generator, so a temporary thread keeps the caller's unchanged.
    """

    def build_index() -> cv2.flann.Index:
        cv2.setRNGSeed(0)
        return cv2.flann.Index(descriptors, {"algorithm": FLANN_KD_TREE_ALGORITHM, "trees": tree_count})

    with open_thread_pool(1) as executor:
        return executor.submit(build_index).result()


def _extract_page_features(
    database: PageDatabase, parameters: KeypointProposalParameters, page: int
) -> _Features:
    """Return the features of `page`, in page coordinates and with uint8 descriptors."""
    width = parameters.page_width_pixels
    height = int(np.clip(width / database.decks.get_aspect_ratio(page), *parameters.page_height_range_pixels))
    luma = database.rasterize_luma(page, (width, height))
    points, descriptors = _extract_features(luma, parameters.page_feature_count, None, parameters)
    return _Features(points / (width, height), descriptors.astype(np.uint8))


def _extract_features(
    luma: Plane, max_count: int, mask: Plane | None, parameters: KeypointProposalParameters
) -> _Features:
    """Return the SIFT features of `luma` where `mask` is nonzero, in pixels and with float32 descriptors."""
    sift = cv2.SIFT.create(max_count, contrastThreshold=parameters.sift_contrast_threshold)
    keypoints, descriptors = sift.detectAndCompute(luma, mask)
    if not keypoints:
        return _Features(np.empty((0, 2)), np.empty((0, SIFT_DESCRIPTOR_LENGTH), np.float32))
    return _Features(np.array([keypoint.pt for keypoint in keypoints]) + 0.5, descriptors)


def _fit_page_corners(
    page_features: _Features, frame_features: _Features, parameters: KeypointProposalParameters
) -> tuple[int, Points]:
    """Return the distinct inlier count and the (4, 2) corners of a page, from matching its features.

    `page_features` are in page coordinates, and the corners are in the pixels of `frame_features`. The fit is
    affine, or a homography if that has enough well-spread inliers. The count is 0 if no transform fits.
    """
    neighbors = cv2.BFMatcher().knnMatch(
        page_features.descriptors.astype(np.float32), frame_features.descriptors, 2
    )
    matches = [
        best for best, second in neighbors if best.distance < parameters.max_distance_ratio * second.distance
    ]
    if len(matches) < parameters.min_inlier_count:
        return 0, UNIT_SQUARE
    page_points = page_features.points[[match.queryIdx for match in matches]]
    frame_points = frame_features.points[[match.trainIdx for match in matches]]
    scale = parameters.page_width_pixels
    # An affine fit is more stable when the matches come from only a line or two of text.
    affine, inlier_flags = cv2.estimateAffine2D(
        page_points * scale, frame_points, ransacReprojThreshold=parameters.affine_threshold_pixels
    )
    if affine is None:
        return 0, UNIT_SQUARE
    transform = np.vstack([affine, [0, 0, 1]])
    homography, homography_flags = cv2.findHomography(
        page_points * scale, frame_points, cv2.USAC_MAGSAC, parameters.homography_threshold_pixels
    )
    if (
        homography is not None
        and page_points[homography_flags.ravel() > 0].std(0).min() > parameters.min_homography_sigma_fraction
        and homography_flags.sum() >= parameters.min_homography_inlier_count
    ):
        transform = homography
        inlier_flags = homography_flags
    distinct_count = len(np.unique(frame_points[inlier_flags.ravel() > 0].round(), axis=0))
    return distinct_count, apply_homography(transform, UNIT_SQUARE * scale)
