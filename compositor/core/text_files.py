"""Decoding of the text files that users write or edit: captions, manifests, presets and plans."""

import io
import json
import re

from compositor.core.errors import InputError

SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Return `data` as text without a byte order mark, and with every line ending as "\\n".

    UTF-16, UTF-32 and UTF-8 with a byte order mark identify themselves. Any other data is in `encoding`, by
    default UTF-8. An invalid byte becomes a surrogate, so that a caller can refuse it in the text that it
    uses, with `has_undecoded_bytes`, and ignore it in a comment.

    Raises:
        UnicodeError: `data` is invalid in an encoding that does not extend ASCII, such as truncated UTF-16.
    """
    unicode_encoding = json.detect_encoding(data)
    codec_name = encoding if encoding and unicode_encoding == "utf-8" else unicode_encoding
    return io.TextIOWrapper(io.BytesIO(data), codec_name, "surrogateescape").read()


def has_undecoded_bytes(text: str) -> bool:
    """Return whether `text`, from `decode_text`, has a byte that is invalid in its encoding."""
    return bool(SURROGATE_PATTERN.search(text))


def require_text_encoding(encoding: str | None) -> None:
    """Raise InputError unless `encoding` is None or the name of a text encoding."""
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"there is no text encoding {encoding!r}: use a name such as windows-1252, shift_jis or gb18030"
        ) from error
