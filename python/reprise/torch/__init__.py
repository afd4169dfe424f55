"""Runs PyTorch's models, with kernels that Inductor makes. See docs/pytorch.md."""

from reprise.torch._backend import backend
from reprise.torch._export import Exported, export
from reprise.torch._report import FallbackWarning, GraphReport, report

__all__ = ["Exported", "FallbackWarning", "GraphReport", "backend", "export", "report"]
