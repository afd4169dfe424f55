"""Loads the extension, and names the package to install if a system library is missing."""

import importlib
import re

# By the start of a library's file name: its Debian package and the project that makes it.
_PACKAGES = {
    "libtbb": ("libtbb12", "oneTBB"),
    "libabsl_": ("libabsl{version}", "Abseil"),
    "libxxhash": ("libxxhash0", "xxHash"),
    "libhwy": ("libhwy{version}", "Highway"),
    "libsleef": ("libsleef{version}", "SLEEF"),
    "libstdc++": ("libstdc++6", "GCC's C++ library"),
}


def advice(loader_message: str) -> str | None:
    """What to install, if the dynamic loader's message names a library that Reprise needs."""
    missing = re.search(r"(lib[\w+-]+\.so\.(\d+))[.\d]*: cannot open shared object", loader_message)
    if missing is None:
        return None
    for prefix, (package, project) in _PACKAGES.items():
        if missing[1].startswith(prefix):
            return (
                f"Reprise needs {missing[1]} from {project}. On Debian or Ubuntu, run: "
                f"sudo apt install {package.format(version=missing[2])}"
            )
    return None


def load() -> None:
    try:
        importlib.import_module("reprise._core")
    except ImportError as error:
        message = advice(str(error))
        if message is None:
            raise
        raise ImportError(message, name="reprise") from None
