import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.synthetic_transcript import format_srt, format_timestamp, format_vtt
from support.text_variants import encode_text

from compositor import InputError
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_parser import Captions, read_captions

CUES = [
    Cue(1.5, 4, "Größere Übungen für alle, schön und müde."),
    Cue(4, 7.25, "42"),
    Cue(3601, 3603, "a < b --> c"),
]
SRT = format_srt(CUES)
VTT = format_vtt(CUES)
SPOKEN_TEXTS = [
    *("théorème", "今日は", "42", "2:01:39.", "10:30:00", "10:30 --> 11:00 is lunch", "9:00:00 -> 9:30:00"),
    *("from 0:00:01,500 to 0:00:02,500", "NOTE this", "[Music]", 'He said, "no"; then | left'),
]


def format_sbv(cues):
    return "\n".join(
        f"{format_timestamp(cue.start)[1:]},{format_timestamp(cue.end)[1:]}\n{cue.text}\n" for cue in cues
    )


def format_ass(cues):
    return (
        "[Script Info]\n\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
        "Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,not spoken\n"
        "Dialogue: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9\n"
    ) + "".join(
        f"Dialogue: 0,{format_timestamp(cue.start)[1:-1]},{format_timestamp(cue.end)[1:-1]},"
        f"Default,Ann,0,0,0,,{{\\i1}}{cue.text.replace(' ', '\\N', 1)}\n"
        for cue in cues
    )


def format_ttml(cues):
    paragraphs = "".join(f'<p begin="{cue.start}s" end="{cue.end}s">{cue.text}</p>\n' for cue in cues)
    return f'<?xml version="1.0"?>\n<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{paragraphs}</div></body></tt>'


def list_whisper_segments(cues):
    return [
        {"avg_logprob": float("nan"), "start": cue.start, "end": cue.end, "text": " " + cue.text}
        for cue in cues
    ]


def format_whisper_json(cues):
    return json.dumps({"text": "", "segments": list_whisper_segments(cues), "language": None}, indent=1)


def format_whisper_cpp_json(cues):
    segments = [
        {
            "timestamps": {"from": format_timestamp(cue.start, ","), "to": format_timestamp(cue.end, ",")},
            "text": " " + cue.text,
        }
        for cue in cues
    ]
    return json.dumps({"model": {"type": "base"}, "transcription": segments}, ensure_ascii=False)


def format_transformers_json(cues):
    return json.dumps({"chunks": [{"timestamp": [cue.start, cue.end], "text": cue.text} for cue in cues]})


FORMATTERS = [
    *(format_srt, format_vtt, format_sbv, format_ass, format_ttml),
    *(format_whisper_json, format_whisper_cpp_json, format_transformers_json),
]


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    """Return a function that saves bytes, or text as UTF-8, and reads them as captions."""
    path = tmp_path_factory.mktemp("captions") / "talk.srt"

    def save_and_read(content, encoding=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_captions(path, encoding)

    return save_and_read


@pytest.mark.parametrize("format_cues", FORMATTERS)
@settings(max_examples=20)
@given(data=st.data())
def test_read_captions_returns_same_cues_however_file_is_saved(read_content, format_cues, data):
    texts = data.draw(st.lists(st.sampled_from(SPOKEN_TEXTS), min_size=1, max_size=5, unique=True))
    origin = data.draw(st.integers(0, 20_000)) / 4
    cues = [Cue(origin + 3 * index, origin + 3 * index + 2.5, text) for index, text in enumerate(texts)]
    text = data.draw(st.sampled_from(["", "\n\n"])) + format_cues(cues)
    assert read_content(data.draw(encode_text(text))) == Captions(cues)


@pytest.mark.parametrize(
    "text",
    [
        "Exported captions\n\n" + SRT,
        SRT.replace("\n", "\r\r\n"),
        SRT.replace("\n\n", "\n"),
        SRT.replace(",500", ",5").replace("00:00:", "0:00:"),
        SRT.replace(",000", ""),
        SRT.replace("Größere", '{\\an8}<font color="red"><i>Größere</i></font>'),
        SRT.replace("alle, ", "alle,\n"),
        SRT.replace("alle, ", "alle,<br/>"),
        VTT.replace("00:00:0", "00:0").replace("04.000\n", "04.000 align:start position:0%\n"),
        VTT.replace("\n\n00", "\n\nNOTE not\nspoken\n\nname\n00").replace(
            "a < b -->", "<v Ann>a &lt; b --&gt;"
        ),
        json.dumps(list_whisper_segments(CUES)),
    ],
)
def test_read_captions_returns_same_cues_for_every_dialect(read_content, text):
    assert read_content(text) == Captions(CUES)


@pytest.mark.parametrize("spoken_text", SPOKEN_TEXTS)
def test_read_captions_keeps_clock_time_when_it_is_later_line_of_cue(read_content, spoken_text):
    cues = [Cue(0, 1, f"It was\n{spoken_text}"), Cue(1, 2, "Next")]
    assert read_content(format_srt(cues)) == Captions([Cue(0, 1, f"It was {spoken_text}"), cues[1]])


def test_read_captions_returns_exact_times_when_milliseconds_are_unpadded(read_content):
    cues = [Cue(1.005, 1.09, "one"), Cue(1.09, 1.5, "two"), Cue(2, 2.125, "three")]
    assert read_content(re.sub(r",0{1,2}", ",", format_srt(cues))) == Captions(cues)


@pytest.mark.parametrize(
    "timing_line",
    [
        "00:00:04,000 --> 00:00:03,000",
        "01:00:04,000 --> 00:00:06,000",
        "-00:00:04,000 --> 00:00:06,000",
        "00:00:04,000 --> soon",
        "soon --> 00:00:06,000",
        "00:00:04,000 00:00:06,000",
    ],
)
def test_read_captions_estimates_times_when_one_timing_line_is_invalid(read_content, timing_line):
    cues = [Cue(2 * index, 2 * index + 2, f"Line {index}") for index in range(5)]
    captions = read_content(format_srt(cues).replace("00:00:04,000 --> 00:00:06,000", timing_line))
    assert captions.cues == cues
    (note,) = captions.notes
    assert "invalid times in 1 of 5 captions, first in 'Line 2'" in note


def test_read_captions_estimates_end_when_last_segment_has_none(read_content):
    text = format_transformers_json([Cue(0, 2, "one"), Cue(5, None, "two")])
    assert read_content(text).cues == [(0, 2, "one"), (5, 7, "two")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("windows-1252", "Le théorème de Thalès"),
        ("cp1251", "Сегодня мы поговорим"),
        ("shift_jis", "今日はグラフと木の構造について説明します。"),
        ("gb18030", "今天我们来讨论图和树的结构。"),
    ],
)
def test_read_captions_requires_encoding_when_file_is_not_unicode(read_content, encoding, text):
    cues = [Cue(0, 1, text)]
    content = format_srt(cues).encode(encoding)
    with pytest.raises(InputError, match=r"talk\.srt is not valid UTF-8 .* --captions-encoding"):
        read_content(content)
    assert read_content(content, encoding).cues == cues


@pytest.mark.parametrize("file_encoding", ["utf-8-sig", "utf-16"])
def test_read_captions_prefers_byte_order_mark_to_named_encoding(read_content, file_encoding):
    assert read_content(SRT.encode(file_encoding), "cp1252").cues == CUES


@pytest.mark.parametrize("encoding", ["ansi-ish", "hex", ""])
def test_read_captions_raises_when_encoding_is_unknown(read_content, encoding):
    with pytest.raises(InputError, match="no text encoding"):
        read_content(SRT, encoding)


def test_read_captions_returns_each_line_once_when_captions_scroll(read_content):
    text = (
        "WEBVTT\n\n00:00.000 --> 00:02.000 align:start\n \ngood<00:00:00.500><c> morning</c>\n\n"
        "00:02.000 --> 00:02.010\ngood morning\n \n\n"
        "00:02.010 --> 00:04.000\ngood morning\nto<00:00:03.000><c> you</c>\n\n"
        "00:04.000 --> 00:04.010\nto you\n \n\n00:04.010 --> 00:06.000\nto you\nall\n"
    )
    assert read_content(text).cues == [(0, 2, "good morning"), (2.01, 4, "to you"), (4.01, 6, "all")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Plain prose.", "no timed text"),
        ("[Music] and prose.", "no timed text"),
        ('{"words": []}', "no timed text"),
        ('{"segments": [{"text": "a"}]}', "not Whisper JSON"),
        (SRT.replace("--> 00", "--> soon"), "invalid times in 2 of 3"),
        (format_ass(CUES).replace("0:00:04.00", "soon"), "as ASS .*soon"),
        (format_ttml(CUES), "as TTML"),
        (format_ttml(CUES[:1]).encode("cp1252"), "--captions-encoding"),
        (SRT.encode("utf-16")[:-1], "--captions-encoding"),
    ],
)
def test_read_captions_reports_cause_when_file_is_invalid(read_content, content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content)


def test_read_captions_estimates_end_when_only_json_chunk_has_null_end(read_content):
    text = "The moon pulls the whole ocean"
    content = json.dumps({"chunks": [{"timestamp": [1.0, None], "text": f" {text}"}]})
    assert read_content(content).cues == [Cue(1.0, 3.0, text)]
