"""PowerPoint and OpenDocument presentations as decks."""

import subprocess

import pytest
from support.synthetic_lecture import generate_contents

from compositor import InputError
from compositor.core.programs import ExternalProgram
from compositor.deck.collection import DeckCollection
from compositor.deck.libreoffice import LIBREOFFICE
from compositor.plan.model import Slide

PRIVATE_NOTE = "Private: the exam asks about this"
ODF_NAMESPACE_BY_PREFIX = {
    "office": "office",
    "text": "text",
    "style": "style",
    "presentation": "presentation",
    "draw": "drawing",
    "svg": "svg-compatible",
    "fo": "xsl-fo-compatible",
}
FONT_POINTS_BY_STYLE = {"heading": 40, "body": 28}


def format_text_frame(top_cm, text, style="body", attributes=""):
    geometry = f'svg:x="2cm" svg:y="{top_cm}cm" svg:width="24cm" svg:height="2cm"'
    paragraph = f'<text:p><text:span text:style-name="{style}">{text}</text:span></text:p>'
    return f"<draw:frame {attributes} {geometry}><draw:text-box>{paragraph}</draw:text-box></draw:frame>"


def format_page(content, is_hidden):
    heading = format_text_frame(1, content.heading, style="heading")
    bullets = "".join(format_text_frame(4 + 3 * index, text) for index, text in enumerate(content.bullets))
    notes = format_text_frame(14, PRIVATE_NOTE, attributes='presentation:class="notes"')
    style = 'draw:style-name="hidden"' if is_hidden else ""
    return (
        f"<draw:page {style}>{heading}{bullets}<presentation:notes>{notes}</presentation:notes></draw:page>"
    )


def write_presentation(directory, extension, contents):
    """Write `contents` with speaker's notes and a hidden second slide, and return the file's path."""
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in ODF_NAMESPACE_BY_PREFIX.items()
    )
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text">'
        f'<style:text-properties fo:font-size="{points}pt"/></style:style>'
        for name, points in FONT_POINTS_BY_STYLE.items()
    )
    styles += (
        '<style:style style:name="hidden" style:family="drawing-page">'
        '<style:drawing-page-properties presentation:visibility="hidden"/></style:style>'
    )
    pages = "".join(format_page(content, index == 1) for index, content in enumerate(contents))
    (directory / "deck.fodp").write_text(
        f'<?xml version="1.0"?><office:document {namespaces} office:version="1.2" '
        'office:mimetype="application/vnd.oasis.opendocument.presentation">'
        f"<office:automatic-styles>{styles}</office:automatic-styles><office:body><office:presentation>"
        f"{pages}</office:presentation></office:body></office:document>"
    )
    profile_flag = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = [
        LIBREOFFICE.find_executable(),
        profile_flag,
        "--headless",
        "--convert-to",
        extension,
        "deck.fodp",
    ]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory / f"deck.{extension}"


@pytest.mark.skipif(not LIBREOFFICE.find_executable(), reason="LibreOffice is not installed")
@pytest.mark.parametrize("extension", ["pptx", "odp"])
def test_presentation_omits_notes_and_unshown_hidden_slide(tmp_path, extension):
    contents = generate_contents(6)[:3]
    deck_path = write_presentation(tmp_path, extension, contents)

    decks = DeckCollection([deck_path])

    assert [decks.get_title(index) for index in range(len(decks))] == [item.heading for item in contents]
    assert PRIVATE_NOTE not in [line.text for line in decks.extract_text_lines(0)]
    assert decks.list_presented_slides() == [0, 2]
    assert decks.list_presented_slides({Slide(1, 2)}) == [0, 1, 2]


def test_presentation_raises_with_remedy_when_libreoffice_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(ExternalProgram, "find_executable", lambda program: None)
    (tmp_path / "deck.pptx").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"needs LibreOffice .* export a PDF"):
        DeckCollection([tmp_path / "deck.pptx"])
