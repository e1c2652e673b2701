"""Backups of the plan files that contain a user's work, made before they are replaced."""

from itertools import count
from pathlib import Path

from compositor.core.errors import InputError
from compositor.core.output_files import stage_outputs
from compositor.plan.provenance import Writer, compute_checksum
from compositor.plan.storage import parse_plan, read_plan_file


def back_up_edited_plan(plan_path: Path, new_content: bytes) -> Path | None:
    """Back up the file that a job is about to replace with `new_content`, and return the backup's path.

    Return None, and make no backup, if the file is missing, empty, equal to `new_content`, or an analysis
    without any edit.

    Raises:
        InputError: The file is unreadable, so it must not be replaced.
    """
    content = read_plan_file(plan_path) if plan_path.exists() else b""
    if content in (b"", new_content) or _is_unedited_analysis(content, plan_path):
        return None
    return write_backup(plan_path, content)


def write_backup(plan_path: Path, content: bytes) -> Path:
    """Write `content` to a sibling of `plan_path` that is named by its checksum, and return that path."""
    checksum = compute_checksum(content)
    backup_path = plan_path.with_suffix(f".{checksum}.json")
    numbers = count(2)
    while backup_path.exists():
        if read_plan_file(backup_path) == content:
            return backup_path
        backup_path = plan_path.with_suffix(f".{checksum}-{next(numbers)}.json")  # That one was edited.
    with stage_outputs([backup_path], (), overwrite=False) as temporary_paths:
        temporary_paths[backup_path].write_bytes(content)
    return backup_path


def _is_unedited_analysis(content: bytes, plan_path: Path) -> bool:
    """Return whether the plan file `content` is exactly as an analysis wrote it, and has no corrections."""
    try:
        stored = parse_plan(content, plan_path)
    except InputError:
        return False
    is_analysis = stored.provenance is not None and stored.provenance.writer is Writer.ANALYSIS
    return is_analysis and stored.is_unmodified and not stored.plan.is_corrected
