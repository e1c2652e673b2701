import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.text_variants import encode_text

from compositor import InputError, Options, load_options


def test_load_options_returns_defaults_for_default_preset():
    assert load_options() == Options()


def test_load_options_applies_overrides_over_preset_file_over_defaults(tmp_path):
    (tmp_path / "custom.toml").write_bytes(b'\xef\xbb\xbfcrf = 26\r\nencoder_speed = "slow"\r\n')
    assert load_options(tmp_path / "custom.toml", crf=18) == Options(crf=18, encoder_speed="slow")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cfr = 3", "cfr"),
        ("crf = 99", "crf = 99 .*<= 51"),
        ('backend = "gpu"', "backend = 'gpu' .*use one of cpu, gl"),
        ("crf =", "not TOML"),
        ("lift = true\nlayout = \u201croom\u201d", "line 2, 'layout = \u201croom\u201d'"),
        ("crf = 20\nCRF = 30", "crf twice"),
    ],
)
def test_load_options_reports_cause_when_preset_is_invalid(tmp_path, text, cause):
    (tmp_path / "custom.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        load_options(tmp_path / "custom.toml")


def test_load_options_lists_builtin_presets_when_name_is_unknown():
    with pytest.raises(InputError, match="classic, default"):
        load_options("clasic")


@given(data=st.data())
def test_load_options_returns_same_options_however_preset_is_saved(tmp_path_factory, data):
    def draw_one(*values):
        return data.draw(st.sampled_from(values))

    text = draw_one("", "\n", "# Réglages\n\n")
    for name, value in data.draw(st.permutations([("crf", "26"), ("encoder_speed", "'slow'")])):
        key = draw_one(name, name.upper(), name.replace("_", "-"), f'"{name}"')
        text += draw_one("", "\t") + key + draw_one("=", " = ") + value + draw_one("\n", " \n\n", " # é\n")
    path = tmp_path_factory.getbasetemp() / "custom.toml"
    path.write_bytes(data.draw(encode_text(text) | st.just(text.encode("cp1252"))))
    assert load_options(path) == Options(crf=26, encoder_speed="slow")


def test_validate_values_raises_when_captions_encoding_is_unknown():
    with pytest.raises(InputError, match="no text encoding 'windows'"):
        Options(captions_encoding="windows").validate_values()
