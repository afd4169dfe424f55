"""Triton's kernels as ops. Importing this imports Triton."""

from reprise.triton._kernel import Kernel

__all__ = ["Kernel"]
