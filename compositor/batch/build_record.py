"""The hidden `.<output>.job` file, from which a later batch determines whether an output is up to date."""

from pathlib import Path

import msgspec

from compositor.batch.outcome import Findings
from compositor.options import DEFAULT_OPTIONS, Options

SCHEDULING_OPTION_NAMES = frozenset({"lanes"})  # They affect only the speed of a job.


class BuildRecord(msgspec.Struct, frozen=True):
    """What a finished job was built from.

    The JSON names must not change. An output whose record does not load is treated as someone else's file.

    Attributes:
        input_fingerprints: Of the recording, then of each deck, then of each caption file.
        options: The fields of `Options`.
        plan_fingerprint: Of the plan that was rendered.
        analyzed_plan_fingerprint: Of the plan as the analysis wrote it, or "" if a corrected plan was
            rendered. A plan with any other fingerprint has the user's corrections, and is rendered as it is.
        pairing_key: Identifies the candidates if the deck was chosen by its content, and is otherwise "".
    """

    input_fingerprints: tuple[str, ...] = msgspec.field(name="inputs")
    options: dict[str, object] = msgspec.field(name="options")
    plan_fingerprint: str = msgspec.field(name="plan")
    analyzed_plan_fingerprint: str = msgspec.field(name="analysed")
    output_fingerprint: str = msgspec.field(name="output")
    pairing_key: str = msgspec.field(name="question")
    findings: Findings = msgspec.field(name="findings")

    def find_changed_options(self, options: Options) -> set[str]:
        """Return the names of the options that affect the output and were recorded with other values.

        An option that the record lacks had its default value. One that this version lacks counts as changed.
        """
        recorded_values = msgspec.to_builtins(DEFAULT_OPTIONS) | self.options
        current_values = msgspec.to_builtins(options)
        return {
            name
            for name, value in recorded_values.items()
            if name not in current_values or current_values[name] != value
        } - SCHEDULING_OPTION_NAMES


def get_record_path(output_path: Path) -> Path:
    """Return the path of the build record for the video at `output_path`."""
    return output_path.with_name(f".{output_path.name}.job")


def load_record(output_path: Path) -> BuildRecord | None:
    """Return the build record for the video at `output_path`, or None if it is missing or invalid."""
    try:
        return msgspec.json.decode(get_record_path(output_path).read_bytes(), type=BuildRecord)
    except OSError, msgspec.DecodeError:
        return None
