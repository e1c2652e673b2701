"""A token bucket, for limiting the rate of expensive operations."""

from dataclasses import dataclass


@dataclass
class TokenBucket:
    """A balance of tokens. The caller refills it, since the rate is per second of video."""

    capacity: float
    token_count: float

    @property
    def has_token(self) -> bool:
        return self.token_count >= 1

    def refill(self, token_count: float) -> None:
        """Add `token_count` tokens, up to the capacity."""
        self.token_count = min(self.capacity, self.token_count + token_count)

    def cancel_debt(self) -> None:
        """Raise a negative balance to 0."""
        self.token_count = max(0.0, self.token_count)

    def consume(self) -> None:
        """Remove one token. The balance may become negative."""
        self.token_count -= 1
