"""The photometric model of a screen: how a projector and a camera reproduce a page.

A global regression maps page colors to camera colors. Two smooth fields, one for brightness and one for
contrast, then absorb vignetting and hot spots. The fields grow from coarse to fine and only from inliers, so
they follow a gradual change of any size and stop at an occluder's edge.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import GAMMA, RGB_TO_OPPONENT, compute_channel_max, compute_luma, decode_gamma
from compositor.imaging.filters import apply_gaussian_blur, compute_local_range, resize_area
from compositor.imaging.geometry import Size, compute_cell_centers
from compositor.numeric.arrays import ByteImage, FloatImage, Mask, Matrix, Vector
from compositor.numeric.robust import compute_tukey_weights, select_median
from compositor.plan.model import FLAT_FIELD_SIZE

# These constants define the model, and so the meaning of a stored one.
AMBIENT_FRACTION = 0.1  # Of the projector's white.
BLACK_SIGNAL = (AMBIENT_FRACTION / (1 + AMBIENT_FRACTION)) ** (1 / GAMMA)
CLIPPED_CODE = 248.0
SATURATION = 0.75  # Of a page's colors in the camera, typically.
MIN_CONTRAST_RATIO = 0.25  # Of the white level. Glare over all of a page's text gives less.
MIN_CHANNEL_CONTRAST_RATIO = 0.7  # Of the strongest channel's: limits the gain from camera to page.
PALETTE_SIGMA = 0.12  # In signal units.

type Schedule = tuple[tuple[float, float], ...]
"""For each iteration: the Gaussian sigma of the gain field's update, in its cells, and the tolerated color
error, as a fraction of the screen's contrast."""


@dataclass(frozen=True)
class PhotometryParameters:
    """Settings of `find_palette` and `fit_screen_model`. A `_signal` is in signal units, from 0 to 1."""

    max_palette_colors: int = 6
    max_flat_range_signal: float = 0.06  # The local range of a palette color.
    fit_width_cells: int = 100
    max_background_distance_signal: float = 0.08
    min_background_fraction: float = 0.02  # Of the cells. With less, all usable cells are used.
    min_anchor_fraction: float = 0.01  # Of the cells. With less, the background cells are the anchors.
    max_opposite_chroma: float = 0.01  # The product of the expected and the observed chroma signals.
    max_noise_fraction: float = 0.05  # Of the brightness: the median error of an unmodeled screen.
    cutoff_sigmas: float = 4.0
    edge_tolerance_fraction: float = 0.2  # Of the local range.
    min_quadratic_sigma_cells: float = 8.0  # From this sigma on, the gain field's update is a quadratic.
    contrast_sigma_cells: float = 3.0  # The contrast field is fitted once the schedule is this fine.
    contrast_field_range: tuple[float, float] = (0.6, 1.6)
    full_schedule: Schedule = ((8, 0.6), (8, 0.45), (3, 0.3), (2, 0.25), (1.3, 0.2), (1, 0.2))
    refit_schedule: Schedule = ((8, 0.25), (3, 0.2), (1.5, 0.2), (1, 0.2))  # With the occluders masked.
    update_schedule: Schedule = ((6, 0.25), (3, 0.2))  # From the model of an earlier sample.


def encode_signal(light: FloatImage) -> FloatImage:
    """Gamma-encode float32 linear page `light`, plus ambient light, as a signal from 0 to 1.

    The signal is approximately linear in the camera's code values.
    """
    lit = cv2.pow((light + np.float32(AMBIENT_FRACTION)) / np.float32(1 + AMBIENT_FRACTION), 1 / GAMMA)
    return (lit - np.float32(BLACK_SIGNAL)) / np.float32(1 - BLACK_SIGNAL)


def compute_signal(page: ByteImage, size: Size, blur_cells: float = 0.5) -> FloatImage:
    """Return the float32 (rows, columns, 3) signal of a uint8 RGB page on a grid of `size`.

    The page is downsampled and blurred in linear light, with a sigma of `blur_cells`, and then gamma-encoded
    by `encode_signal`.
    """
    return encode_signal(
        apply_gaussian_blur(cv2.resize(decode_gamma(page), size, interpolation=cv2.INTER_AREA), blur_cells)
    )


def find_palette(signal: FloatImage, parameters: PhotometryParameters) -> Matrix:
    """Return the (n, 3) most frequent flat colors of a page signal. The first is its background."""
    local_range = compute_channel_max(compute_local_range(signal, 1))
    colors = signal[::2, ::2][local_range[::2, ::2] < parameters.max_flat_range_signal]
    if len(colors) < 20:
        colors = signal[::2, ::2].reshape(-1, 3)
    bins = np.rint(colors * 5).astype(int) @ (36, 6, 1)  # Six levels per channel.
    counts = np.bincount(bins)
    frequent = np.argsort(-counts, kind="stable")[: parameters.max_palette_colors]
    return np.array(
        [np.median(colors[bins == index], 0) for index in frequent if counts[index] > len(colors) / 500]
    )


@dataclass(frozen=True)
class ScreenModel:
    """A fitted model. All arrays are float32. Fields have `FLAT_FIELD_SIZE` and cover the page."""

    palette: Matrix  # (n, 3), from `find_palette`.
    coefficients: Matrix  # (features, 3).
    gain_field: FloatImage  # (rows, columns, 3) factor on the camera's code values.
    contrast_field: FloatImage  # (rows, columns) factor on their difference from the blank screen.
    support_field: FloatImage  # (rows, columns): the fraction of inliers, from 0 to 1.

    @property
    def blank_color(self) -> Vector:
        """The (3,) camera color of the page's background, before `gain_field`."""
        return self._map_colors(self.palette[:1])[0]

    @property
    def contrast(self) -> Vector:
        """The (3,) camera code values between the page's black and white, before the fields."""
        black, white = self._map_colors(np.array([[0, 0, 0], [1, 1, 1]], np.float32))
        return np.maximum(white - black, np.maximum(MIN_CONTRAST_RATIO * white, 8))

    def predict_screen(self, signal: FloatImage) -> FloatImage:
        """Return the camera's RGB code values for a page, with both fields applied and clipped at 255.

        `signal` is the whole page from `compute_signal`: (rows, columns, 3), gamma-encoded, from 0 to 1.
        """
        flat = (_compute_features(signal, self.palette).T @ self.coefficients).reshape(signal.shape)
        size = signal.shape[1], signal.shape[0]
        return np.minimum(
            _apply_fields(flat, self.blank_color, self.gain_field, self.contrast_field, size), 255
        )

    def predict_blank(self, size: Size) -> FloatImage:
        """Return the camera's RGB code values for a page that is all background."""
        return np.minimum(cv2.resize(self.gain_field * self.blank_color, size), 255)

    def convert_to_page(self, difference: FloatImage) -> FloatImage:
        """Return page code values for (..., 3) differences of camera colors, for a typical projector.

        The fitted color terms are not used, since they follow whatever the screen has instead of a color.
        """
        contrast = self.contrast
        luma = (difference @ (contrast / (contrast @ contrast)))[..., None]
        limited_contrast = np.maximum(contrast, MIN_CHANNEL_CONTRAST_RATIO * contrast.max())
        chroma = (difference - luma * contrast) / (SATURATION * limited_contrast)
        return 255 * (luma + chroma)

    def remove_tint(self, chroma: FloatImage, luma: FloatImage) -> FloatImage:
        """Return (..., 3) page `chroma` without what a codec adds by dropping the chroma of thin strokes.

        Such a stroke keeps the screen's tint at any brightness. `luma` is (..., 1).
        """
        tinted = self.convert_to_page(np.ones(3, np.float32))
        tint = (tinted / (RGB_TO_OPPONENT[0] @ tinted) - 1) * luma
        projection = (chroma * tint).sum(-1, keepdims=True) / (np.square(tint).sum(-1, keepdims=True) + 1e-3)
        return chroma - projection.clip(0, 1) * tint

    def _map_colors(self, colors: Matrix) -> Matrix:
        """Return the camera colors of (n, 3) page signals, before the fields."""
        return _compute_features(colors[None], self.palette, with_focus=False).T @ self.coefficients


def fit_screen_model(
    signal: FloatImage,
    palette: Matrix,
    camera: FloatImage,
    anchors: Mask,
    usable: Mask,
    parameters: PhotometryParameters,
    schedule: Schedule,
    *,
    initial_gain_field: FloatImage | None = None,
    initial_coefficients: Matrix | None = None,
    trusted: Mask | None = None,
) -> ScreenModel:
    """Fit the model robustly to one image.

    `signal` is from `compute_signal`, and `camera` has RGB code values on the same grid. `usable` masks the
    cells to fit, `anchors` those that are known to be screen, and `trusted` those that are inliers at any
    brightness. `palette` is from `find_palette`. The initial values are fields of an earlier `ScreenModel`,
    or a calibrated flat field. None starts from a uniform gain, and from the coefficients' prior.
    """
    fitter = _ScreenModelFitter(signal, palette, camera, anchors, usable, trusted, parameters)
    return fitter.fit(schedule, initial_gain_field, initial_coefficients)


class _ScreenModelFitter:
    """Iteratively reweighted least squares on a reduced grid, alternating between regression and fields."""

    def __init__(
        self,
        signal: FloatImage,
        palette: Matrix,
        camera: FloatImage,
        anchors: Mask,
        usable: Mask,
        trusted: Mask | None,
        parameters: PhotometryParameters,
    ) -> None:
        """Downsample the arguments of `fit_screen_model`, and select the background and anchor cells.

        Too few background cells fall back to the usable ones, and too few anchors to the background.
        """
        step = max(1, round(signal.shape[1] / parameters.fit_width_cells))
        size = signal.shape[1] // step, signal.shape[0] // step
        self._parameters = parameters
        self._palette = palette
        self._size = size
        self._edges = resize_area(compute_local_range(compute_luma(signal), 1), size)
        self._signal = resize_area(signal, size)
        self._camera = resize_area(camera, size)
        self._is_clipped = self._camera > CLIPPED_CODE
        self._trust = np.float32(0) if trusted is None else resize_area(trusted.astype(np.float32), size)
        self._features = _compute_features(self._signal, palette)
        self._blank_features = _compute_features(palette[None, :1], palette, with_focus=False)[:, 0]
        self._color_distance = compute_channel_max(np.abs(self._signal - palette[0]))

        usable = resize_area(usable.astype(np.float32), size) > 0.99
        is_background = usable & (self._color_distance < parameters.max_background_distance_signal)
        if np.count_nonzero(is_background) < parameters.min_background_fraction * usable.size:
            is_background = usable if usable.any() else ~usable
        is_anchor = is_background & (resize_area(anchors.astype(np.float32), size) > 0.5)
        if np.count_nonzero(is_anchor) <= parameters.min_anchor_fraction * usable.size:
            is_anchor = is_background
        self._usable = usable
        self._is_background = is_background
        self._is_anchor = is_anchor

    def fit(
        self, schedule: Schedule, gain_field: FloatImage | None, coefficients: Matrix | None
    ) -> ScreenModel:
        """Run `schedule` from the initial `gain_field` and `coefficients`, where those are given."""
        parameters = self._parameters
        if gain_field is None:
            gain_field = np.ones((*FLAT_FIELD_SIZE[::-1], 3), np.float32)
        contrast_field = np.ones(FLAT_FIELD_SIZE[::-1], np.float32)
        level, white = self._estimate_levels(gain_field)
        brightness = float(RGB_TO_OPPONENT[0] @ level)
        if coefficients is None:
            black = white * BLACK_SIGNAL
            contrast = white * (1 - BLACK_SIGNAL)
            coefficients = _make_prior(black, contrast, len(self._features))[0]
        else:
            coefficients = self._scale_to_level(coefficients, level)
            black, contrast = _get_black_and_contrast(coefficients)
        self._exclude_recolored_cells(level, white)

        for sigma, color_tolerance in schedule:
            _, residual = self._compute_residual(coefficients, gain_field, contrast_field)
            error = compute_channel_max(np.abs(residual))
            range_codes = max(float(contrast.max()), 0.3 * float(white.max()))
            noise = self._estimate_noise(error, brightness)
            cutoff = parameters.cutoff_sigmas * noise + range_codes * (
                color_tolerance * self._color_distance + parameters.edge_tolerance_fraction * self._edges
            )
            inliers = self._weigh_inliers(error, cutoff)

            gain = cv2.resize(gain_field, self._size)
            weights = (inliers / np.square(noise + 0.1 * range_codes * self._edges)).ravel() * np.float32(
                0.05
            )
            prior_mean, prior_sigma = _make_prior(black, contrast, len(self._features))
            coefficients = self._solve_coefficients(
                coefficients, residual / gain, weights, prior_mean, prior_sigma * range_codes
            )
            black, contrast = _get_black_and_contrast(coefficients)

            predicted, residual = self._compute_residual(coefficients, gain_field, contrast_field)
            weights = inliers * np.square(parameters.cutoff_sigmas * noise / cutoff)
            gain_field = gain_field * self._fit_gain_update(predicted, residual, weights, sigma)
            if sigma <= parameters.contrast_sigma_cells:
                content = compute_luma(predicted - gain * (self._blank_features @ coefficients))
                update = self._fit_contrast_update(content, compute_luma(residual), inliers, range_codes)
                contrast_field = np.clip(contrast_field * update, *parameters.contrast_field_range)
        support_field = resize_area(inliers, FLAT_FIELD_SIZE)
        return ScreenModel(self._palette, coefficients, gain_field, contrast_field, support_field)

    def _estimate_levels(self, gain_field: FloatImage) -> tuple[Vector, Vector]:
        """Return the camera colors of the page's background, and of white.

        An occluder may cover most of the screen, so they come from the anchors.
        """
        flattened = self._camera / cv2.resize(gain_field, self._size)
        level = np.maximum(np.median(flattened[self._is_anchor], 0), 4)
        background_signal = np.median(self._signal[self._is_background], 0)
        return level, level / (BLACK_SIGNAL + (1 - BLACK_SIGNAL) * background_signal)

    def _scale_to_level(self, coefficients: Matrix, level: Vector) -> Matrix:
        """Return `coefficients` scaled to predict the color `level` for the page's background."""
        predicted = self._features[:, self._is_background.ravel()][:, ::7].T @ coefficients
        return coefficients * level / np.maximum(np.median(predicted, 0), 4)

    def _exclude_recolored_cells(self, level: Vector, white: Vector) -> None:
        """Drop cells whose chroma opposes the page's, so that the model does not learn a recolored fill."""
        expected = cv2.transform(self._signal - self._palette[0], RGB_TO_OPPONENT[1:])
        observed = cv2.transform((self._camera - level) / (white * (1 - BLACK_SIGNAL)), RGB_TO_OPPONENT[1:])
        # This creates a new mask: `_is_background` and `_is_anchor` keep these cells.
        self._usable = self._usable & ((expected * observed).sum(-1) > -self._parameters.max_opposite_chroma)

    def _compute_residual(
        self, coefficients: Matrix, gain_field: FloatImage, contrast_field: FloatImage
    ) -> tuple[FloatImage, FloatImage]:
        """Return the prediction, and the camera minus it. A clipped channel is only a lower limit."""
        flat = (self._features.T @ coefficients).reshape(self._camera.shape)
        blank = self._blank_features @ coefficients
        predicted = _apply_fields(flat, blank, gain_field, contrast_field, self._size)
        residual = self._camera - predicted
        return predicted, np.where(self._is_clipped, np.maximum(residual, 0), residual)

    def _estimate_noise(self, error: FloatImage, brightness: float) -> float:
        """Return the sigma of the inliers, in code values, from each cell's absolute `error`."""
        median_error = min(
            select_median(error[self._is_background]),
            3 * select_median(error[self._is_anchor]),
            self._parameters.max_noise_fraction * brightness + 2,
        )
        return 1.2 * median_error + 0.4 + 0.006 * brightness

    def _weigh_inliers(self, error: FloatImage, cutoff: FloatImage) -> FloatImage:
        """Return Tukey weights of `error` at `cutoff`, from 0 to 1, which are also low next to an outlier.

        Trusted cells count as inliers, and unusable ones get 0.
        """
        inliers = np.maximum(compute_tukey_weights(error, cutoff), self._trust) * self._usable
        return np.minimum(inliers, 2 * cv2.erode(inliers, np.ones((3, 3), np.uint8)))

    def _solve_coefficients(
        self,
        coefficients: Matrix,
        residual: FloatImage,
        weights: Vector,
        prior_mean: Matrix,
        prior_sigma: Vector,
    ) -> Matrix:
        """Return the maximum a posteriori coefficients, from the `residual` of the current ones.

        `coefficients`, `prior_mean` and the result are (features, 3). `residual` is (rows, columns, 3): the
        camera minus the prediction, divided by the gain field. `weights` is (rows * columns,) inverse
        variances, which are 0 for outliers. `prior_sigma` is (features,), in code values.
        """
        weighted = self._features * weights
        normal = (weighted @ self._features.T).astype(float)
        target = weighted @ residual.reshape(-1, 3) + normal @ coefficients
        precision = prior_sigma**-2.0
        solution = np.linalg.solve(normal + np.diag(precision), target + precision[:, None] * prior_mean)
        return solution.astype(np.float32)

    def _fit_gain_update(
        self, predicted: FloatImage, residual: FloatImage, weights: FloatImage, sigma: float
    ) -> FloatImage:
        """Return the factor on the gain field that absorbs `residual` at a scale of `sigma` field cells.

        `predicted` and `residual` are RGB on the fitter's grid, where `weights` has each cell's weight. The
        result is RGB at `FLAT_FIELD_SIZE`.
        """
        support = resize_area(weights, FLAT_FIELD_SIZE)
        weighted = resize_area(residual / np.maximum(predicted, 16) * weights[..., None], FLAT_FIELD_SIZE)
        if sigma >= self._parameters.min_quadratic_sigma_cells:
            return 1 + _fit_quadratic_field(weighted, support)
        return 1 + _smooth_field(weighted, sigma) / (_smooth_field(support, sigma) + 0.03)[..., None]

    def _fit_contrast_update(
        self, content: FloatImage, residual: FloatImage, inliers: FloatImage, range_codes: float
    ) -> FloatImage:
        """Return the factor on the contrast field, by local regression of the luma `residual` on `content`.

        `content` is the predicted luma minus the blank screen's, and `inliers` has each cell's weight.
        `range_codes` is the screen's contrast, which scales the regularization.
        """
        sigma = self._parameters.contrast_sigma_cells
        covariance, variance = (
            _smooth_field(resize_area(inliers * content * factor, FLAT_FIELD_SIZE), sigma)
            for factor in (residual, content)
        )
        return 1 + covariance / (variance + (0.05 * range_codes) ** 2)


def _get_black_and_contrast(coefficients: Matrix) -> tuple[Vector, Vector]:
    """Return the (3,) offset and luma slope, in camera code values, of (features, 3) `coefficients`."""
    return coefficients[0], np.maximum(coefficients[1], 4)


def _compute_features(signal: FloatImage, palette: Matrix, with_focus: bool = True) -> Matrix:
    """Return float32 (features, cells): offset, luma, two chromas, tone curve, focus, palette colors.

    `signal` is (rows, columns, 3). The focus feature is the change of its luma under a blur, or 0 if
    `with_focus` is false. Each color of `palette` but the background adds one Gaussian feature.
    """
    luma = compute_luma(signal)
    red, green, blue = cv2.split(signal)
    curve = luma * (1 - luma)
    focus = apply_gaussian_blur(luma, 0.8) - luma if with_focus else np.zeros_like(luma)
    features = [np.ones_like(luma), luma, red - luma, blue - luma, curve, curve * (1 - 2 * luma), focus]
    for color in palette[1:]:
        distance = np.square(red - color[0]) + np.square(green - color[1]) + np.square(blue - color[2])
        features.append(cv2.exp(np.maximum(distance * np.float32(-0.5 / PALETTE_SIGMA**2), -20)))
    return np.array(features).reshape(len(features), -1)


def _make_prior(black: Vector, contrast: Vector, feature_count: int) -> tuple[Matrix, Vector]:
    """Return the coefficients' prior mean, and each feature's prior sigma as a fraction of the contrast.

    `black` and `contrast` are (3,) camera code values. The results are (features, 3) and (features,).
    """
    mean = np.zeros((feature_count, 3), np.float32)
    mean[0] = black
    mean[1] = contrast
    mean[2:4] = SATURATION * contrast * np.array([[1, -0.51, 0], [0, -0.19, 1]])
    return mean, np.array([1, 1, 0.15, 0.15, 0.25, 0.25, 0.5, *[0.1] * (feature_count - 7)])


def _apply_fields(
    flat: FloatImage, blank: Vector, gain_field: FloatImage, contrast_field: FloatImage, size: Size
) -> FloatImage:
    """Scale the difference of `flat` from the color `blank` by the contrast field, then apply the gain.

    `flat` is the regression's RGB prediction at `size`, to which both fields are resized.
    """
    contrast = cv2.resize(cv2.merge([contrast_field] * 3), size)
    offset = cv2.resize(gain_field * blank * (1 - contrast_field[..., None]), size)
    return flat * contrast * cv2.resize(gain_field, size) + offset


def _fit_quadratic_field(weighted: FloatImage, support: FloatImage) -> FloatImage:
    """Return the quadratic (rows, columns, 3) field, clipped to ±0.5, from weighted least squares.

    `support` has the weights, and `weighted` the values times those. A quadratic extrapolates vignetting into
    occluded corners.
    """
    x, y = (compute_cell_centers(support.shape).reshape(-1, 2) - 0.5).T
    terms = np.array([np.ones_like(x), x, y, x * x, y * y, x * y])
    normal = (terms * support.ravel()) @ terms.T + 0.1 * np.eye(len(terms))
    field = terms.T @ np.linalg.solve(normal, terms @ weighted.reshape(-1, 3))
    return field.reshape(weighted.shape).astype(np.float32).clip(-0.5, 0.5)


def _smooth_field(field: FloatImage, sigma: float) -> FloatImage:
    return cv2.GaussianBlur(field, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
