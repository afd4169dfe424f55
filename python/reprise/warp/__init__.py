"""NVIDIA Warp's kernels as ops. Importing this imports Warp."""

from reprise.warp._kernel import Kernel

__all__ = ["Kernel"]
