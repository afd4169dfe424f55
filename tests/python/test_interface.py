"""Checks the Python API and the tool's flags against interface.txt, which lists what is released.

Every line of that file must still hold. New names, optional parameters and flags are fine, and
running this file adds them. The tests of the other packages check their own lines.
"""

from interface_support import BASELINE, check_interface, current

PACKAGES = ["reprise", "reprise.torch", "reprise.triton", "reprise.warp"]


def test_nothing_released_has_changed():
    check_interface("reprise")


if __name__ == "__main__":
    for package in PACKAGES:
        check_interface(package)
    BASELINE.write_text("".join(f"{line}\n" for package in PACKAGES for line in current(package)))
