import json
import re

from support.synthetic_lecture import generate_contents, make_deck

import compositor
from compositor.deck import libreoffice


def test_match_omits_hidden_slide_from_player_when_transcript_discusses_it(tmp_path, monkeypatch):
    contents = generate_contents(3)
    make_deck(tmp_path / "converted.pdf", contents)
    monkeypatch.setattr(libreoffice, "convert_to_pdf", lambda path: (tmp_path / "converted.pdf").read_bytes())
    monkeypatch.setattr(libreoffice, "list_hidden_slides", lambda path: frozenset({2}))
    (tmp_path / "deck.pptx").write_bytes(b"PK")
    sentences = [bullet for content in contents for bullet in content.bullets]
    (tmp_path / "talk.srt").write_text(
        "".join(
            f"00:{index:02}:00,000 --> 00:{index:02}:50,000\n{text}.\n\n"
            for index, text in enumerate(sentences)
        )
    )

    compositor.match(tmp_path / "deck.pptx", tmp_path / "talk.srt", tmp_path / "player.html")

    html = (tmp_path / "player.html").read_text()
    slides = map(json.loads, re.findall(r'class="slide-record">(.*?)</script>', html))
    assert [slide["title"] for slide in slides] == [contents[0].heading, contents[2].heading]
    assert contents[1].heading not in html
