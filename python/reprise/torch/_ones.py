"""Finds out whether an exported graph is right where a dynamic size is 1.

PyTorch traces as if each were 2 or more. Most graphs hold for 1 too, but not one with `x[:2]`, with
`squeeze()` or with a branch on the size. So the graph is tried there, against the model.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from reprise.torch._lifting import Lifted
from reprise.torch._runner import REFUSALS, Runner, with_spares

# Relative to an output's largest magnitude. They tell another result from other rounding.
_TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}
_TOLERANCE = 5e-3


def _agree(ours: Any, theirs: Any) -> bool:
    if not isinstance(theirs, torch.Tensor):
        return bool(ours == theirs)
    if ours.shape != theirs.shape or not theirs.is_floating_point() or theirs.numel() == 0:
        return bool(torch.equal(ours, theirs))
    scale = theirs.nan_to_num(0, 0, 0).abs().max().item()
    tolerance = _TOLERANCES.get(theirs.dtype, _TOLERANCE)
    return bool(torch.allclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True))


class Trial:
    """`model` takes the graph's arguments and gives its outputs, and `args` are the example's."""

    def __init__(
        self, lifted: Lifted, runner: Runner, model: Callable[[list[Any]], Any], args: Sequence[Any]
    ) -> None:
        self._lifted, self._runner, self._model, self._args = lifted, runner, model, args

    def failing_symbols(self) -> list[Any]:
        """Those of `lifted.maybe_one` that must stay 2 or more."""
        symbols = self._lifted.maybe_one
        passing = [each for each in symbols if self._holds([each], if_refused=False)]
        if len(passing) > 1 and not self._holds(passing, if_refused=True):
            passing = []
        return [each for each in symbols if each not in passing]

    def _holds(self, ones: Sequence[Any], if_refused: bool) -> bool:
        point = self._lifted.hints | dict.fromkeys(ones, 1)

        def value(size: Any) -> Any:
            return size.node.expr.xreplace(point) if isinstance(size, torch.SymInt) else size

        try:
            examples = zip(self._args, self._lifted.graph.inputs, strict=False)
            args = [self._shrunk(arg, example, value) for arg, example in examples]
            expected = self._effects(self._model, args)
            # Kernels would read past the end of a tensor that is smaller than they expect.
            if not self._has_traced_shapes(args, value):
                return False
            found = self._effects(self._runner.replay, args)
            return all(_agree(*pair) for pair in zip(found, expected, strict=True))
        except REFUSALS:
            return if_refused
        except Exception:
            return False

    @staticmethod
    def _shrunk(arg: Any, example: Any, value: Callable[[Any], Any]) -> Any:
        if not isinstance(arg, torch.Tensor):
            return int(value(example))
        shape, strides = (
            [int(value(n)) for n in each] for each in (example.shape, example.stride())
        )
        part = arg[tuple(map(slice, shape))]
        # On a dummy example, such as zeros, two different computations may agree.
        if part.is_floating_point() and part.unique().numel() == 1:
            part = torch.rand(shape, generator=torch.Generator().manual_seed(0), device="cpu")
        return arg.new_empty_strided(shape, strides).copy_(part)

    def _has_traced_shapes(self, args: list[Any], value: Callable[[Any], Any]) -> bool:
        module = self._lifted.module
        inputs = self._runner.inputs(args)[: len(self._lifted.graph.inputs)]
        interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
        interpreter.run(*with_spares(inputs, self._runner.graph.mutated))
        return all(
            list(found.shape) == [value(n) for n in node.meta["val"].shape]
            for node, found in interpreter.env.items()
            if isinstance(node.meta.get("val"), torch.Tensor)
        )

    def _effects(self, function: Callable[[list[Any]], Any], args: list[Any]) -> list[Any]:
        """Its outputs and what it writes, which is then undone."""
        runner, places = self._runner, sorted(self._runner.graph.mutated)
        inputs = runner.inputs(args)
        contents = [inputs[place].clone() for place in places]
        try:
            outputs = tree_leaves(function(list(args)))
            after = runner.inputs(args)
            results = [*outputs, *(after[place] for place in places)]
            return [each.clone() if torch.is_tensor(each) else each for each in results]
        finally:
            for place, before in zip(places, contents, strict=True):
                inputs[place].copy_(before)
            # A model may assign a new tensor to a buffer.
            for (holder, key), tensor in zip(runner.held, inputs[len(args) :], strict=True):
                holder[key] = tensor
