"""Output files: atomic writes, and protection of inputs and existing files from being overwritten."""

import errno
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType

from compositor.core.errors import InputError, OutputError
from compositor.core.input_files import translate_read_errors

MP4_SUFFIXES = (".mp4", ".m4v", ".mov")
TEMPORARY_SUFFIX = ".part"
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
WRITE_ERRNOS = (*DISK_FULL_ERRNOS, errno.EROFS)  # A read never fails with these.


def get_default_plan_path(output_path: Path) -> Path:
    """Return the path of the plan that accompanies a video: out.plan.json for out.mp4."""
    return output_path.with_suffix(".plan.json")


@contextmanager
def translate_write_errors(destination: object) -> Iterator[None]:
    """Re-raise an `OSError` as an `OutputError` that names `destination`, a path or a description.

    The block must only write. For one that also reads, use `translate_io_errors`.
    """
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            remedy = "the disk is full, so free some space and run the command again"
        else:
            remedy = "choose an existing, writable directory"
        raise OutputError(f"cannot write {destination} ({error.strerror}): {remedy}") from error


@contextmanager
def translate_io_errors(
    inputs: Sequence[Path],
    destination: object,
    output_by_temporary_path: Mapping[Path, Path] = MappingProxyType({}),
) -> Iterator[None]:
    """Re-raise an `OSError` from a block that reads `inputs` and writes `destination`, naming what failed.

    `destination`, a path or a description, is named if the error has no file name. An error on a key of
    `output_by_temporary_path` is reported as a failure to write the final output that it maps to.

    Raises:
        InputError: A read failed, or it is unknown whether a read or a write did.
        OutputError: A write failed.
    """
    try:
        yield
    except OSError as error:
        failed_path = Path(error.filename) if isinstance(error.filename, str | Path) else None
        for temporary_path, output in output_by_temporary_path.items():
            if failed_path and failed_path.name == temporary_path.name:
                with translate_write_errors(output):
                    raise
        if error.errno in WRITE_ERRNOS:
            with translate_write_errors(failed_path or destination):
                raise
        if failed_path and any(os.path.realpath(failed_path) == os.path.realpath(path) for path in inputs):
            with translate_read_errors(failed_path):
                raise
        operation = f"access {failed_path}" if failed_path else f"read an input or write {destination}"
        raise InputError(
            f"cannot {operation} ({error.strerror or error}): "
            "check the permissions, and that all drives are connected"
        ) from error


@contextmanager
def stage_outputs(
    outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool, scratch_directory: Path | None = None
) -> Iterator[dict[Path, Path]]:
    """Yield a temporary path by output path, and rename each file to its output if the block succeeds.

    The renames are in the order of `outputs`. If the block fails, the temporary files are deleted. No output
    may replace one of `inputs`, or any existing file unless `overwrite`.

    The temporary file of an output is in the output's directory. If `scratch_directory` is in that directory
    too, the file is in `scratch_directory`, where a later run can delete what a killed run left behind.

    Raises:
        OutputError: `require_available` rejects an output, or writing fails.
        InputError: The block fails to read a file.
    """
    require_available(outputs, inputs, overwrite)
    temporary_paths = {}
    for output in outputs:
        if scratch_directory and _is_same_file(scratch_directory.parent, output.parent):
            temporary_paths[output] = _generate_temporary_path(scratch_directory)
        else:
            temporary_paths[output] = _generate_temporary_path(output.parent)
    try:
        output_by_temporary_path = {path: output for output, path in temporary_paths.items()}
        with translate_io_errors(inputs, outputs[-1] if outputs else "", output_by_temporary_path):
            yield temporary_paths
        require_available(outputs, inputs, overwrite)  # Another run may have created an output meanwhile.
        for output, temporary_path in temporary_paths.items():
            with translate_write_errors(output), temporary_path.open("ab") as file:
                os.fsync(file.fileno())
        for output, temporary_path in temporary_paths.items():
            with translate_write_errors(output):
                temporary_path.replace(output)
    finally:
        for temporary_path in temporary_paths.values():
            with suppress(OSError):  # On a read-only file system, even a missing file gives another error.
                temporary_path.unlink()


def require_writable(outputs: Sequence[Path]) -> None:
    """Raise `OutputError` unless a probe file can be written in the directory of each of `outputs`."""
    for output in outputs:
        with translate_write_errors(output):
            probe_path = _generate_temporary_path(output.parent)
            try:
                probe_path.write_bytes(b" ")
            finally:
                probe_path.unlink(missing_ok=True)


def require_available(outputs: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Raise `OutputError` unless each of `outputs` may be written.

    An output must differ from all `inputs` and from the other outputs. It may exist only if it is a regular
    file and `overwrite` is true.
    """
    for index, output in enumerate(outputs):
        with translate_write_errors(output), suppress(FileNotFoundError, NotADirectoryError):
            output.stat()  # Raises if the name is too long or the directory is inaccessible.
        if any(_is_same_file(output, input_path) for input_path in inputs):
            raise OutputError(f"{output} is also an input: choose another name for the output")
        if any(_is_same_file(output, earlier_output) for earlier_output in outputs[:index]):
            raise OutputError(f"{output} is given for two outputs: choose a different name for each")
        if output.exists() and not output.is_file():
            raise OutputError(f"{output} is a directory or a device: give the name of a file")
        if output.exists() and not overwrite:
            raise OutputError(f"{output} already exists: choose another name, or pass --overwrite")


def _generate_temporary_path(directory: Path) -> Path:
    return directory / f".render-enhanced-{secrets.token_hex(6)}{TEMPORARY_SUFFIX}"


def _is_same_file(first: Path, second: Path) -> bool:
    """Return whether two paths, which need not exist, refer to one file. Links count as their targets."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
