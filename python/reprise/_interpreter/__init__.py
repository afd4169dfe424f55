"""Runs Python functions one instruction at a time, so that a `World` sees all that they do."""

from reprise._interpreter import opcodes as opcodes
from reprise._interpreter.frame import LAZY_IMPORT, MISSING, Frame, Stop, World, can_run

__all__ = ["LAZY_IMPORT", "MISSING", "Frame", "Stop", "World", "can_run"]
