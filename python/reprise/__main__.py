"""`python -m reprise` and the `reprise` command both run the tool that the package ships."""

import os
import signal
import sys
from pathlib import Path

from reprise import _core


def main() -> None:
    tool = Path(_core.__file__).parent / "bin" / "reprise"
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(tool, ["reprise", *sys.argv[1:]])


if __name__ == "__main__":
    main()
