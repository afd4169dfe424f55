"""What each instruction of CPython 3.10 to 3.15 does. Importing a module registers its handlers."""

import sys

from reprise._interpreter.opcodes import (  # noqa: F401
    containers,
    exceptions,
    flow,
    functions,
    operators,
    patterns,
    variables,
)

if sys.version_info < (3, 11):
    # It replaces some of the handlers above.
    from reprise._interpreter.opcodes import python310  # noqa: F401
