"""Locating external programs, and naming their installer on the user's operating system."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

# A process that Finder or launchd starts lacks the Homebrew and MacPorts directories in its PATH.
MACOS_PACKAGE_DIRECTORIES = ("/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin")
WINDOWS_ROOT_VARIABLES = ("PROGRAMFILES", "PROGRAMFILES(X86)")
INSTALL_COMMAND_BY_SYSTEM = {
    "macos": "brew install",
    "windows": "winget install",
    "debian": "sudo apt install",
    "fedora": "sudo dnf install",
    "arch": "sudo pacman -S",
    "suse": "sudo zypper install",
    "alpine": "sudo apk add",
}


@dataclass(frozen=True)
class ExternalProgram:
    """A program that the user installs separately. Its macOS and Windows installers do not extend PATH.

    Attributes:
        packages_by_system: The arguments of each command in `INSTALL_COMMAND_BY_SYSTEM`.
        windows_directory: The executable's directory, relative to "Program Files".
        macos_directory: Likewise, relative to "Applications", if the program is an application bundle.
    """

    name: str
    executable_name: str
    packages_by_system: dict[str, str]
    windows_directory: str
    macos_directory: str = ""

    def find_executable(self) -> str | None:
        """Return the executable's path, from PATH or else a standard install directory, or None."""
        for search_path in (None, *self._list_install_directories()):
            if executable := shutil.which(self.executable_name, path=search_path):
                return executable
        return None

    def format_remedy(self) -> str:
        """Return an instruction to install the program on this system."""
        return format_install_remedy(self.name, self.packages_by_system)

    def _list_install_directories(self) -> list[str | Path]:
        if platform.system() == "Darwin":
            roots = (
                (Path("/Applications"), Path("~/Applications").expanduser()) if self.macos_directory else ()
            )
            return [*(root / self.macos_directory for root in roots), *MACOS_PACKAGE_DIRECTORIES]
        if platform.system() == "Windows":
            windows_roots = [Path(os.environ[name]) for name in WINDOWS_ROOT_VARIABLES if name in os.environ]
            if user_directory := os.environ.get("LOCALAPPDATA"):
                windows_roots.append(Path(user_directory, "Programs"))
            return [root / self.windows_directory for root in windows_roots]
        return []


def format_install_remedy(name: str, packages_by_system: dict[str, str]) -> str:
    """Return "install `name`", with this system's command if `packages_by_system` has a package for it.

    `packages_by_system` maps keys of `INSTALL_COMMAND_BY_SYSTEM` to the arguments of that command.
    """
    for system in _list_system_ids():
        if system in packages_by_system:
            return f"install {name} ({INSTALL_COMMAND_BY_SYSTEM[system]} {packages_by_system[system]})"
    return f"install {name}"


def _list_system_ids() -> list[str]:
    """Return "macos", "windows", or the Linux distribution's ID followed by those that it derives from."""
    if system := {"Darwin": "macos", "Windows": "windows"}.get(platform.system()):
        return [system]
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]
