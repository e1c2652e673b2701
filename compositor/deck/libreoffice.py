"""Conversion of PowerPoint and OpenDocument presentations to PDF with LibreOffice."""

import io
import json
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from compositor.core.errors import InputError
from compositor.core.programs import ExternalProgram

PRESENTATION_SUFFIXES = (".pptx", ".ppsx", ".ppt", ".pps", ".odp")
LIBREOFFICE = ExternalProgram(
    "LibreOffice Impress",
    "soffice",
    {
        "macos": "--cask libreoffice",
        "windows": "TheDocumentFoundation.LibreOffice",
        "arch": "libreoffice-fresh",
        **dict.fromkeys(("debian", "fedora", "suse", "alpine"), "libreoffice-impress"),
    },
    windows_directory="LibreOffice/program",
    macos_directory="LibreOffice.app/Contents/MacOS",
)
ODF_NAMESPACES = {
    prefix: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"
    for prefix, name in (("style", "style"), ("draw", "drawing"), ("presentation", "presentation"))
}
PDF_EXPORT_OPTIONS = {
    "ExportHiddenSlides": True,  # They keep their numbers, and the speaker can still show them.
    "ExportNotes": False,
    "ExportNotesPages": False,
    "ReduceImageResolution": False,
}
CONVERSION_TIMEOUT_SECONDS = 600


def convert_to_pdf(path: Path) -> bytes:
    """Return the presentation at `path` as a PDF, with its hidden slides and without its speaker's notes."""
    filter_options = {
        name: {"type": "boolean", "value": str(value).lower()} for name, value in PDF_EXPORT_OPTIONS.items()
    }
    return _convert_presentation(path, "pdf", f"impress_pdf_Export:{json.dumps(filter_options)}")


def list_hidden_slides(path: Path) -> frozenset[int]:
    """Return the numbers, from 1, of the slides that the presentation at `path` marks as hidden."""
    # A PDF has no such mark. Converting to ODP needs one parser for all of `PRESENTATION_SUFFIXES`.
    with zipfile.ZipFile(io.BytesIO(_convert_presentation(path, "odp", "impress8"))) as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    hidden_styles = content.iterfind(".//style:style/*[@presentation:visibility='hidden']/..", ODF_NAMESPACES)
    hidden_style_names = {style.get(f"{{{ODF_NAMESPACES['style']}}}name") for style in hidden_styles}
    return frozenset(
        number
        for number, page in enumerate(content.iterfind(".//draw:page", ODF_NAMESPACES), 1)
        if page.get(f"{{{ODF_NAMESPACES['draw']}}}style-name") in hidden_style_names
    )


def _convert_presentation(path: Path, extension: str, export_filter: str) -> bytes:
    """Return the file of type `extension` that LibreOffice's `export_filter` makes from `path`.

    Raises:
        InputError: LibreOffice is not installed, cannot open the file, or times out.
    """
    if (executable := LIBREOFFICE.find_executable()) is None:
        raise InputError(
            f"{path} needs LibreOffice to be read: {LIBREOFFICE.format_remedy()}, or export a PDF"
        )
    with tempfile.TemporaryDirectory() as directory:
        # LibreOffice writes a lock file next to its input, so it gets a copy. It ignores a conversion
        # while its user profile is in use, so it gets a new profile.
        copy_path = Path(shutil.copyfile(path, Path(directory, "deck" + path.suffix)))
        output_directory = Path(directory, "converted")
        command = [
            executable,
            f"-env:UserInstallation={Path(directory, 'profile').as_uri()}",
            "--headless",
            "--convert-to",
            f"{extension}:{export_filter}",
            "--outdir",
            str(output_directory),
            str(copy_path),
        ]
        try:
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=CONVERSION_TIMEOUT_SECONDS
            )
            return (output_directory / f"deck.{extension}").read_bytes()
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(
                f"LibreOffice Impress cannot convert {path}, which may be damaged or password-protected: "
                "export a PDF and use that"
            ) from error
