"""The ways in which editors and spreadsheets save the same text."""

from hypothesis import strategies as st

UNICODE_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")


@st.composite
def encode_text(draw, text):
    """Draw `text` in a Unicode encoding, with or without a byte order mark, and with any line ending."""
    byte_order_mark = draw(st.sampled_from(["", "\ufeff"]))
    line_ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    content = text.removesuffix("\n") if draw(st.booleans()) else text
    return (byte_order_mark + content.replace("\n", line_ending)).encode(
        draw(st.sampled_from(UNICODE_ENCODINGS))
    )
