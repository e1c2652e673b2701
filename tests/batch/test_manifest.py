"""CSV manifests as different spreadsheets save them."""

import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.text_variants import encode_text

from compositor import InputError
from compositor.batch.manifest import read_manifest

PLAIN_CSV = "video,deck,output\nday 1/ä.mov,decks/a.pdf,\nb.mp4,b.pdf,Talk 1.2\n"


def parse_manifest(directory, text, encoding="utf-8"):
    """Write `text`, or bytes, as a manifest, and return each job's input paths and output path as strings."""
    manifest_path = directory / "jobs.csv"
    manifest_path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
    return [
        (
            [str(path.relative_to(directory)) for path in (*job.video_paths, *job.deck_paths)],
            job.output_path.as_posix(),
        )
        for job in read_manifest(manifest_path, Path("out"))
    ]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        "sep=;\n" + PLAIN_CSV,
        "sep=:\n" + PLAIN_CSV.replace(",", ":"),
        "Recordings\nExample: talk.mp4\n" + PLAIN_CSV,
        PLAIN_CSV.replace("video", "Vidéo"),
        PLAIN_CSV.replace("\nb.mp4", "\n\ufeffVideo,Deck,Output\nb.mp4"),
        'For the 65" screens\n' + PLAIN_CSV,
        PLAIN_CSV.replace(",", " , ").replace("/", "\\"),
        "Videos,,\n,,\n" + PLAIN_CSV + ",,\n\n",
        PLAIN_CSV.replace("video,deck,output", "Video file,Slides,OUTPUT_NAME"),
        'Speaker,output,deck,video\n"Doe, J.",,decks/a.pdf,"""day 1/ä.mov"""\n'
        ",Talk 1.2.mp4,b.pdf,b.mp4\nLunch,,,",
    ],
)
def test_read_manifest_returns_same_jobs_in_each_csv_dialect(tmp_path, text):
    assert parse_manifest(tmp_path, text) == [
        (["day 1/ä.mov", "decks/a.pdf"], "out/day 1/ä.mp4"),
        (["b.mp4", "b.pdf"], "out/Talk 1.2.mp4"),
    ]


def test_read_manifest_keeps_first_rows_when_header_is_repeated_and_suffix_is_unusual(tmp_path):
    text = "Recording,intro.mp4\nvideo\na.y4m\nvideo\nb.mp4\n"
    assert parse_manifest(tmp_path, text) == [(["a.y4m"], "out/a.mp4"), (["b.mp4"], "out/b.mp4")]


def test_read_manifest_collects_paths_from_extra_columns_and_lines(tmp_path):
    text = 'video,video 2,deck\n1.MTS,2.MTS,"a.pdf\nb.pdf"\n'
    assert parse_manifest(tmp_path, text) == [(["1.MTS", "2.MTS", "a.pdf", "b.pdf"], "out/1.mp4")]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a.mp4,a.pdf\n", "no header"),
        ("video,deck\n", "lists no recordings"),
        ("video,dek\na.mp4,a.pdf\n", "'dek'"),
        ("video,deck\nDoe, J.mp4,a.pdf\n", "line 2 .* more cells"),
        ("video,deck\n,a.pdf\n", "line 2 .* no video"),
        ('video,deck\n"a.mp4,a.pdf\nb.mp4,b.pdf\n', "not a CSV"),
        ("video,minutes\na.mp4,30\nTotal,30\n", "line 3 .* 'Total'"),
        ("video\na.mp4\0\n", "control character"),
        ("video,output\na.mp4,../a.mp4\n", "outside"),
        ("video,deck\na.mp4,a.pdf\ndeck,video,output\nb.pdf,b.mp4,b\n", "line 3 .* more cells"),
        (b"PK\x03\x04\x14\x00\xe9\x8b", "CSV UTF-8"),
        (PLAIN_CSV.encode("utf-16")[:-1], "CSV UTF-8"),
    ],
)
def test_read_manifest_raises_with_cause_when_ambiguous(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_manifest(tmp_path, text)


def test_read_manifest_raises_with_remedy_when_encoding_is_not_utf8(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        parse_manifest(tmp_path, PLAIN_CSV, "cp1252")


def test_read_manifest_ignores_encoding_of_unused_column(tmp_path):
    text = "Conférence\nvideo;deck;speaker\na.mp4;a.pdf;Müller\n"
    assert parse_manifest(tmp_path, text, "cp1252") == [(["a.mp4", "a.pdf"], "out/a.mp4")]


@pytest.fixture(scope="module")
def manifest_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("manifest")


@settings(max_examples=100)
@given(data=st.data())
def test_read_manifest_returns_same_jobs_however_table_is_saved(manifest_directory, data):
    def draw_one(*values):
        return data.draw(st.sampled_from(values))

    stems = data.draw(
        st.lists(st.sampled_from(["a", "Doe, J", "x; y", "a|b", "théorème", "講義"]), min_size=1, unique=True)
    )
    headings = data.draw(st.permutations(["video", *draw_one([], ["deck"]), *draw_one([], ["notes"])]))
    delimiter = draw_one(",", ";", "\t", "|")
    padding = draw_one("", " ")
    quotes_all = draw_one(False, True)
    trailing_cells = draw_one([], [""], ["", ""])
    change_case = draw_one(str.lower, str.upper, str.title)
    has_sep_line = draw_one(False, True)

    def format_row(cells):
        # Without a `sep=` line, the delimiter of a single column is undefined.
        special_characters = set('"\n' + (delimiter if has_sep_line or len(headings) > 1 else ",;\t|"))
        quoted_cells = (
            f'"{cell.replace('"', '""')}"' if quotes_all or special_characters & set(cell) else cell
            for cell in [*cells, *trailing_cells]
        )
        return delimiter.join(padding + cell + padding for cell in quoted_cells) + "\n"

    text = f"sep={delimiter}\n" if has_sep_line else ""
    for title in data.draw(st.lists(st.sampled_from(["", "Videos", "Recordings 2027", "Day 1, room; A"]))):
        text += format_row([title])
    text += format_row(map(change_case, headings))
    for stem in stems:
        notes = draw_one("", "video", 'on a 65" screen', "audio, video; slides", "two\nlines")
        cell_by_heading = {"video": f"{stem}.mp4", "deck": f"{stem}.pdf", "notes": notes}
        text += draw_one("", "\n", format_row([""])) + format_row(map(cell_by_heading.get, headings))

    assert parse_manifest(manifest_directory, data.draw(encode_text(text))) == [
        ([f"{stem}.mp4", *([f"{stem}.pdf"] if "deck" in headings else [])], f"out/{stem}.mp4")
        for stem in stems
    ]


@pytest.mark.parametrize(("stored_form", "typed_form"), [("NFD", "NFC"), ("NFC", "NFD")])
@pytest.mark.parametrize("deck_cell", ["été 1/théorème.pdf", ""])
def test_read_manifest_finds_files_when_accents_are_stored_in_other_form(
    tmp_path, stored_form, typed_form, deck_cell
):
    paths = [
        tmp_path / unicodedata.normalize(stored_form, f"été 1/théorème{suffix}")
        for suffix in (".mp4", ".pdf")
    ]
    paths[0].parent.mkdir()
    for path in paths:
        path.touch()
    text = unicodedata.normalize(typed_form, f"video,deck\nété\xa01/théorème.mp4,{deck_cell}\n")
    ((names, _),) = parse_manifest(tmp_path, text)
    assert all((tmp_path / name).samefile(path) for name, path in zip(names, paths, strict=True))
