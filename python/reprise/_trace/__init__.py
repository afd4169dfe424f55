"""Records a frozen function by interpreting its body.

The body runs on the caller's own objects. Each thing that it reads of them becomes a step that
replays check again, and its writes are held back. It may call Python functions, and the native ones
that have a model. At anything else the trace ends and is undone, so that the body can run plainly.
"""

from reprise._trace import builtins as builtins
from reprise._trace import classes as classes
from reprise._trace import containers as containers
from reprise._trace import control as control
from reprise._trace import iterators as iterators
from reprise._trace import library as library
from reprise._trace import operators as operators
from reprise._trace import pure as pure
from reprise._trace import pytorch as pytorch
from reprise._trace import triton as triton
from reprise._trace import warp as warp
