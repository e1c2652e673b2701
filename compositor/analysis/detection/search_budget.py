"""The rate limit on full-frame searches that find nothing.

Every `time` is in seconds of video.
"""

import math

from compositor.analysis.parameters.detection import SearchBudgetParameters
from compositor.analysis.token_bucket import TokenBucket


class SearchBudget:
    """A token bucket that is refilled by video time and by cuts. Each failed area costs one token."""

    def __init__(self, parameters: SearchBudgetParameters, *, is_camera_moving: bool = False) -> None:
        """Start full, or if `is_camera_moving`, with the tokens of one cut and no accrual before `refill`."""
        self._parameters = parameters
        self._is_camera_moving = is_camera_moving
        initial_count = parameters.failures_per_cut if is_camera_moving else parameters.max_failure_count
        self._bucket = TokenBucket(parameters.max_failure_count, initial_count)
        self._refill_time = math.inf if is_camera_moving else 0.0
        self._cut_time = -math.inf
        self._search_time = -math.inf

    @property
    def has_token(self) -> bool:
        return self._bucket.has_token

    def get_seconds_since_refill(self, time: float) -> float:
        """Return the seconds from the last `refill` to `time`. A moving shot has -inf before the first."""
        return time - self._refill_time

    def refill(self, time: float, is_screen_visible: bool) -> None:
        """Add the tokens that have accrued until `time`.

        `offscreen_failures_per_second` applies while the camera moves and `is_screen_visible` is False.
        """
        if self._is_camera_moving and not is_screen_visible:
            rate = self._parameters.offscreen_failures_per_second
        else:
            rate = self._parameters.failures_per_second
        self._bucket.refill(max(0.0, time - self._refill_time) * rate)
        self._refill_time = time

    def record_cut(self, time: float) -> None:
        """Cancel any overdraft, and add tokens for a new view, up to the capacity.

        Fewer are added if the previous cut was less than a second before `time`.
        """
        self._bucket.cancel_debt()
        self._bucket.refill(self._parameters.failures_per_cut * min(1.0, time - self._cut_time))
        self._cut_time = time

    def try_start_search(self, time: float, allow_overdraft: bool) -> bool:
        """Record a search at `time` and return True, if there is a token or a fallback search is due.

        A fallback search requires `allow_overdraft`. No token is consumed.
        """
        is_fallback_due = time - self._search_time >= self._parameters.fallback_interval_seconds
        if not (self.has_token or (allow_overdraft and is_fallback_due)):
            return False
        self._search_time = time
        return True

    def record_failure(self) -> None:
        """Consume one token for an area with no match. The balance may become negative."""
        self._bucket.consume()
