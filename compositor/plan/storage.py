"""Plan files: versioned JSON in which paths are relative to the file's directory."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compositor.core.errors import InputError
from compositor.core.paths import make_relative_path
from compositor.core.text import escape_unprintable
from compositor.core.text_files import decode_text, has_undecoded_bytes
from compositor.plan.model import Plan
from compositor.plan.provenance import Provenance, Writer, compute_checksum, confirm_manual_edits

PLAN_VERSION = 4
FILE_CHECKSUM_FORMAT = '"file_checksum": "{}"'
MULTILINE_NUMBER_ARRAY_PATTERN = re.compile(rb"\[\n\s*((?:[-+.\de]+,\n\s*)+[-+.\de]+)\n\s*\]")


@dataclass(frozen=True)
class StoredPlan:
    """A parsed plan file."""

    plan: Plan
    provenance: Provenance | None  # None before version 4, or if an edit has made it invalid.
    is_unmodified: bool  # Whether the file is known to have the bytes that this program wrote.

    def confirm_manual_edits(self) -> Plan:
        """Return `plan` with the edits that were made in another program marked as corrections."""
        if self.is_unmodified or not self.provenance:
            return self.plan
        return confirm_manual_edits(self.plan, self.provenance)


def serialize_plan(plan: Plan, directory: Path, writer: Writer = Writer.ANALYSIS) -> bytes:
    """Return `plan` as indented UTF-8 JSON, for a file in `directory`.

    Input paths are made relative to `directory`. The file records `writer`, and the checksums by which later
    edits are detected.

    Raises:
        InputError: An input path is not valid UTF-8.
    """
    document = {
        "version": PLAN_VERSION,
        **msgspec.to_builtins(plan, enc_hook=lambda path: format_input_path(path, directory)),
        "provenance": Provenance.from_plan(plan, writer),
    }
    text = msgspec.json.format(msgspec.json.encode(document), indent=2)
    # An array of numbers is a point, a size or a keyframe, which is most readable on one line.
    content = (
        MULTILINE_NUMBER_ARRAY_PATTERN.sub(lambda match: b"[%s]" % b" ".join(match[1].split()), text) + b"\n"
    )
    return _replace_file_checksum(content, "", compute_checksum(content))


def format_input_path(path: Path, directory: Path) -> str:
    """Return `path` as a plan file in `directory` stores it: relative, and with forward slashes.

    Raises:
        InputError: The result is not valid UTF-8, so JSON cannot represent it.
    """
    relative_path = make_relative_path(path.resolve(), directory).as_posix()
    if has_undecoded_bytes(relative_path):
        raise InputError(
            f"the path {escape_unprintable(relative_path)} is not valid UTF-8, so a plan cannot store it: "
            "rename that file or directory"
        )
    return relative_path


def parse_plan(content: bytes, path: Path) -> StoredPlan:
    """Parse the `content` of the plan file at `path`, resolving its input paths against that directory.

    Later versions only add optional fields, so every version up to `PLAN_VERSION` has the same parser.

    Raises:
        InputError: `content` is invalid or from a newer release.
    """
    directory = path.resolve().parent
    try:
        document = msgspec.json.decode(decode_text(content), type=dict)
        version = msgspec.convert(document.pop("version", None), int)
        if version > PLAN_VERSION:
            raise InputError(f"{path} is a version {version} plan from a newer release: upgrade to read it")
        provenance_fields = document.pop("provenance", None)
        plan = msgspec.convert(document, Plan, dec_hook=lambda _, input_path: directory / input_path)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not a valid plan, because it is not Unicode text: save it as UTF-8"
        ) from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a valid plan ({error}): correct it, or run analyze again") from error
    with suppress(msgspec.ValidationError):
        provenance = msgspec.convert(provenance_fields, Provenance)
        checksum = compute_checksum(_replace_file_checksum(content, provenance.file_checksum, ""))
        return StoredPlan(plan, provenance, is_unmodified=checksum == provenance.file_checksum)
    return StoredPlan(plan, None, is_unmodified=False)


def read_plan_file(path: Path) -> bytes:
    """Return the content of the plan file at `path`, or raise `InputError` if it is unreadable."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): check the path") from error


def load_plan(path: str | Path) -> Plan:
    """Read the plan file at `path`, resolving its input paths against the file's current directory.

    Raises:
        InputError: The file is unreadable, invalid or from a newer release.
    """
    return parse_plan(read_plan_file(Path(path)), Path(path)).plan


def _replace_file_checksum(content: bytes, old_checksum: str, new_checksum: str) -> bytes:
    """Return the plan file `content` with the value of its JSON field "file_checksum" replaced."""
    old_field, new_field = map(FILE_CHECKSUM_FORMAT.format, (old_checksum, new_checksum))
    return content.replace(old_field.encode(), new_field.encode())
