"""Job options, presets and their validation. Flags override a preset, which overrides the defaults."""

import tomllib
from difflib import get_close_matches
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from compositor.core.errors import InputError
from compositor.core.text_files import decode_text, require_text_encoding

EncoderSpeed = Literal[
    "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow"
]
Encoder = Literal[
    "libx264",
    "libx265",
    "prores",
    "copy",
    "h264_nvenc",
    "hevc_nvenc",
    "h264_qsv",
    "hevc_qsv",
    "h264_amf",
    "hevc_amf",
    "h264_videotoolbox",
    "hevc_videotoolbox",
]
Layout = Literal["room", "side-by-side", "picture-in-picture", "slides-only"]

MAX_QUOTED_CHARACTERS = 60  # Of a preset's invalid line in an error message.
MIN_HEIGHT_PIXELS = 144
MAX_HEIGHT_PIXELS = 4320
ANALYSIS_FIELDS = ("finder", "score", "allow_no_match", "skim", "captions_encoding")
NON_RENDER_FIELDS = (*ANALYSIS_FIELDS, "keep_metadata", "chunk_seconds", "lanes")


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of analysis, rendering and encoding. docs/presets.md describes each field."""

    finder: Literal["all", "paper"] = "all"
    score: Literal["local", "correlation"] = "local"
    allow_no_match: bool = False
    skim: bool = True
    captions_encoding: str | None = None
    crf: Annotated[float, msgspec.Meta(ge=1, le=51)] = 20.0
    encoder_speed: EncoderSpeed = "veryfast"
    keep_metadata: bool = False
    chunk_seconds: Annotated[float, msgspec.Meta(ge=1, le=120)] = 30.0
    backend: Literal["cpu", "gl"] = "cpu"
    encoder: Encoder = "libx264"
    height: int = 0
    layout: Layout = "room"
    show_inferred: bool = False
    exact_pages: bool = False
    room_light: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    lift: bool = False
    denoise: bool = True
    lanes: Annotated[int, msgspec.Meta(ge=0, le=64)] = 0

    @property
    def changes_full_frame(self) -> bool:
        """Whether rendering changes the frame outside the inserted pages, other than by denoising."""
        return bool(self.height or self.lift or self.layout != "room")

    @property
    def output_suffix(self) -> str:
        """The default file name suffix for `encoder`."""
        return ".mov" if self.encoder == "prores" else ".mp4"

    def validate_values(self) -> Options:
        """Return a validated copy. The constructor does not check its arguments.

        Raises:
            InputError: A value has the wrong type, is out of range or conflicts with another.
        """
        options = _convert_options(msgspec.structs.asdict(self))
        require_text_encoding(self.captions_encoding)
        if self.height and not MIN_HEIGHT_PIXELS <= self.height <= MAX_HEIGHT_PIXELS:
            raise InputError(
                f"height {self.height} is out of range: "
                f"give {MIN_HEIGHT_PIXELS} to {MAX_HEIGHT_PIXELS} pixels"
            )
        if self.encoder == "copy" and self.changes_full_frame:
            raise InputError(
                "encoder is 'copy', but height, lift and layout cannot change a copied video stream: "
                "choose another encoder"
            )
        return options

    def get_render_options(self) -> Options:
        """Return a copy for a chunk's cache key, with defaults in the fields that do not affect a chunk."""
        defaults = {name: getattr(DEFAULT_OPTIONS, name) for name in NON_RENDER_FIELDS}
        return msgspec.structs.replace(self, **defaults)

    def get_analysis_key(self) -> tuple[object, ...]:
        """Return the values of the fields that affect the plan."""
        return tuple(getattr(self, name) for name in ANALYSIS_FIELDS)


DEFAULT_OPTIONS = Options()


def list_builtin_presets() -> dict[str, Traversable]:
    """Return the TOML file of each preset in the package, by name."""
    entries = resources.files("compositor.presets").iterdir()
    return {entry.name.removesuffix(".toml"): entry for entry in entries if entry.name.endswith(".toml")}


def load_options(preset: str | Path = "default", **overrides: Any) -> Options:
    """Read `preset`, which is a built-in name or the path of a TOML file, and apply `overrides`.

    The keys of `overrides` are field names of `Options`. Conflicts between options are not checked:
    `Options.validate_values` does that.

    Raises:
        InputError: The preset is unreadable, or an option is unknown or invalid.
    """
    builtin_presets = list_builtin_presets()
    preset_file = builtin_presets.get(str(preset)) or Path(preset)
    try:
        values = tomllib.loads(decode_text(preset_file.read_bytes()))
    except OSError as error:
        names = ", ".join(sorted(builtin_presets))
        raise InputError(f"cannot read preset {preset}: use one of {names}, or a TOML file") from error
    except tomllib.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1][:MAX_QUOTED_CHARACTERS]
        raise InputError(
            f"preset {preset} is not TOML at line {error.lineno}, {line!r} ({error.msg}): save it as plain "
            'text, with lines such as crf = 20.5 or layout = "room"'
        ) from error
    except ValueError as error:
        raise InputError(f"preset {preset} is not text ({error}): save it as UTF-8") from error
    return _convert_options(_normalize_option_names(values, preset) | overrides)


def _normalize_option_names(values: dict[str, Any], preset: str | Path) -> dict[str, Any]:
    """Return `values` with lowercase keys and "_" for "-", so that CRF and encoder-speed are accepted.

    If two keys become equal, raise an InputError that names `preset`.
    """
    normalized_values = {}
    for name, value in values.items():
        field_name = name.lower().replace("-", "_")
        if field_name in normalized_values:
            raise InputError(f"preset {preset} sets {field_name} twice: delete one of the lines")
        normalized_values[field_name] = value
    return normalized_values


def _convert_options(values: dict[str, Any]) -> Options:
    """Return `values` as `Options`, or raise `InputError` for the first unknown name or invalid value."""
    field_names = Options.__struct_fields__
    for name in values:
        if name not in field_names:
            suggestions = get_close_matches(name.lower(), field_names, 1)
            if suggestions:
                raise InputError(f"there is no option {name!r}: did you mean {suggestions[0]}?")
            raise InputError(f"there is no option {name!r}: the options are {', '.join(field_names)}")
    for name, value in values.items():
        field_type = Options.__annotations__[name]
        try:
            msgspec.convert(value, field_type)
        except msgspec.ValidationError as error:
            is_choice = get_origin(field_type) is Literal
            remedy = f"use one of {', '.join(get_args(field_type))}" if is_choice else "correct its value"
            raise InputError(f"option {name} = {value!r} is invalid ({error}): {remedy}") from error
    return msgspec.convert(values, Options)
