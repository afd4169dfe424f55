"""Models that go through `torch.export`, and so are called with no guards of Dynamo's."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._export.utils import _check_input_constraints_for_graph
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

import reprise as rp
from reprise._types import PathLike
from reprise.torch import _portable
from reprise.torch._lifting import Lifted, argument_nodes, lift
from reprise.torch._ones import Trial
from reprise.torch._program import Tensor, Unsupported
from reprise.torch._report import GraphReport, Tally
from reprise.torch._runner import REFUSALS, Held, Runner, keeping_seeds, refusing
from reprise.torch._sizes import Size

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_UNTIED = "weights that were tied when it was exported now differ"
_has_autocast = torch._C._is_any_autocast_enabled


def _autocast_types() -> list[Any]:
    kinds = ("cpu", "cuda")
    return [torch.is_autocast_enabled(each) and torch.get_autocast_dtype(each) for each in kinds]


def _dense(tensor: Any) -> Any:
    order = torch.contiguous_format if tensor.is_contiguous() else torch.preserve_format
    return tensor.detach().clone(memory_format=order)


def _output_names(result: Any) -> list[str]:
    """As `rp.Recording` nests outputs again."""
    try:
        paths = [path for path, _ in pytree.tree_flatten_with_path(result)[0]]
    except ValueError:  # A class has no names for its parts.
        paths = [(pytree.SequenceKey(k),) for k in range(len(pytree.tree_leaves(result)))]
    names = []
    for path in paths:
        parts = [str(dataclasses.astuple(key)[0]) for key in path]
        is_named = path and not isinstance(path[0], pytree.SequenceKey)
        names.append(("" if is_named else "out") + ".".join(parts))
    return names


def _ties(model: Any) -> list[tuple[Held, Held]]:
    """The pairs of weights that are one tensor, of which the graph reads only one."""
    places: dict[int, list[Held]] = {}
    for module in model.modules():
        for holder in (module._parameters, module._buffers):
            for key, tensor in holder.items():
                if tensor is not None:
                    places.setdefault(id(tensor), []).append((holder, key))
    return [(first, other) for first, *others in places.values() for other in others]


class Exported:
    """A model that `export` has recorded. Call it as the example was called.

    Its results have no gradients, unless an argument needs them and so the model itself runs.
    """

    def __init__(
        self,
        model: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        dynamic_shapes: Any,
        options: dict[str, Any],
    ) -> None:
        self._model, self._tally = model, Tally(type(model).__name__)
        if isinstance(dynamic_shapes, torch.export.ShapesCollection):
            dynamic_shapes = dynamic_shapes.dynamic_shapes(model, args, kwargs)
        # Examples that share memory would be taken always to do so.
        args, kwargs = pytree.tree_map_only(torch.Tensor, _dense, (args, kwargs))
        with torch.no_grad():
            program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)
        self._keywords = list(kwargs)
        self._in_spec, self._out_spec = program.call_spec
        self._nodes, self._ranges = argument_nodes(program), program.range_constraints
        leaves = pytree.tree_leaves((args, kwargs))
        is_flat = not kwargs and all(isinstance(each, torch.Tensor) for each in args)
        self._flat_count = len(args) if is_flat else -1
        self._is_one_tensor = self._out_spec.is_leaf()
        self._fixed_inputs: dict[int, Any] = {}
        self._replay: Callable[[list[Any]], Any] | None = None
        self._recording: rp.Recording | None = None
        self._reason = ""
        self._ties = _ties(model)
        self._autocast_types = _autocast_types()
        try:
            with torch.no_grad():
                self._record(lift(model, program, options), leaves)
        except Unsupported as refusal:
            self._reason = str(refusal)

    @property
    def recording(self) -> rp.Recording:
        """It takes the tensors and the dynamic ints of the arguments, and finds the weights itself.

        Raises:
            UnavailableError: The model cannot be recorded.
        """
        if self._recording is None or self._is_untied():
            reason = self._reason or _UNTIED
            raise rp.UnavailableError(f"{self._tally.name} has no recording: {reason}")
        return self._recording

    def save(self, path: PathLike) -> None:
        """Writes one .rpr file, with the code and with the weights as they are now."""
        self.recording.save(path)

    def report(self) -> GraphReport:
        """Its entry in `reprise.torch.report()`."""
        return self._tally.report()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        is_flat = len(args) == self._flat_count and not kwargs
        inputs = list(args) if is_flat else self._inputs(args, kwargs)
        try:
            for each in inputs:
                if type(each) is not torch.Tensor or each.requires_grad or each.is_neg():
                    self._check_unusual(each)
            if self._replay is None:
                raise Unsupported(self._reason)
            if self._ties and self._is_untied():
                raise Unsupported(_UNTIED)
            if _has_autocast() and _autocast_types() != self._autocast_types:
                raise Unsupported("it is called under another torch.autocast than at its export")
            if forward_ad._current_level >= 0:
                raise Unsupported("it is called with forward-mode gradients")
            try:
                outputs = self._replay(inputs)
            except (*REFUSALS, LookupError, AttributeError, TypeError, RuntimeError) as error:
                outputs = self._retry(inputs, error, args, kwargs)
        except Unsupported as refusal:
            reason = str(refusal)
        else:
            return outputs[0] if self._is_one_tensor else self._result(outputs)
        return self._fall_back(reason, args, kwargs)

    def _is_untied(self) -> bool:
        for (holder, key), (other_holder, other_key) in self._ties:
            a, b = holder.get(key), other_holder.get(other_key)
            if a is not b and (a is None or b is None or not a.is_set_to(b)):
                return True
        return False

    def _record(self, lifted: Lifted, leaves: list[Any]) -> None:
        args = [leaves[place] for place in lifted.varying]
        runner = Runner(lifted.graph, args, self._tally, lifted.weights, lifted.names)
        program = runner.program
        if len(program.outputs) + len(lifted.fixed_outputs) != self._out_spec.num_leaves:
            raise Unsupported("Inductor's graph has other outputs than the model")
        for expression in lifted.conditions:
            runner.tracer.require(expression)
        # A kernel may divide by an extent.
        extents = {
            n.text: n for each in program.inputs.values() for n in each.shape if isinstance(n, Size)
        }
        program.conditions += [(extent, ">=", 1) for extent in extents.values()]

        self._fixed_outputs = lifted.fixed_outputs
        self._is_one_tensor &= not lifted.fixed_outputs
        self._fixed_inputs = {k: each for k, each in enumerate(leaves) if k not in lifted.varying}
        with keeping_seeds(runner.device):
            result = self._result(runner.record(args, has_effects=False))
            if lifted.maybe_one:
                for symbol in Trial(lifted, runner, self._run_model, args).failing_symbols():
                    program.conditions.append((runner.tracer.size(symbol), ">=", 2))
                runner.record(args, has_effects=False)
            self._runner, self._replay = runner, self._wrapped(runner)
            names = [lifted.names.get(k, f"self.{k}") for k in range(len(runner.inputs(args)))]
            outputs = [
                n for k, n in enumerate(_output_names(result)) if k not in self._fixed_outputs
            ]
            with refusing():
                self._recording = _portable.record(runner, args, names, outputs)
        self._tally.recording = self._recording

    def _run_model(self, inputs: list[Any]) -> list[Any]:
        """Takes and gives what the graph does."""
        for place, value in self._fixed_inputs.items():
            inputs.insert(place, value)
        args, kwargs = pytree.tree_unflatten(inputs, self._in_spec)
        leaves = pytree.tree_leaves(self._model(*args, **kwargs))
        return [each for place, each in enumerate(leaves) if place not in self._fixed_outputs]

    @staticmethod
    def _wrapped(runner: Runner) -> Callable[[list[Any]], Any]:
        """Adds what PyTorch's wrappers do around a compiled graph, where it is needed."""
        replay, mutated = runner.replay, runner.graph.mutated
        if not mutated and not runner.program.has_operators:
            return replay

        def wrapped(inputs: list[Any]) -> Any:
            if mutated:
                tensors = runner.inputs(inputs)
                torch.autograd.graph.increment_version([tensors[place] for place in mutated])
            if not _has_autocast():
                return replay(inputs)
            with torch._C._DisableAutocast():
                return replay(inputs)

        return wrapped

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        ordered = {key: kwargs[key] for key in self._keywords if key in kwargs} | kwargs
        leaves, spec = pytree.tree_flatten((args, ordered))
        if spec != self._in_spec:
            raise rp.ArgumentError(
                f"the arguments are {pytree.treespec_pprint(spec)}, but those of the export were "
                f"{pytree.treespec_pprint(self._in_spec)}"
            )
        return list(leaves)

    def _inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        leaves = self._leaves(args, kwargs)
        for place, expected in self._fixed_inputs.items():
            given = leaves[place]
            if type(given) is not type(expected) or repr(given) != repr(expected):
                name = self._nodes[place].name
                raise rp.GuardError(f"{name} is {given!r}, but it was exported as {expected!r}")
        return [each for place, each in enumerate(leaves) if place not in self._fixed_inputs]

    def _result(self, outputs: list[Any]) -> Any:
        for place, value in self._fixed_outputs.items():
            outputs.insert(place, value)
        return pytree.tree_unflatten(outputs, self._out_spec)

    @staticmethod
    def _check_unusual(value: Any) -> None:
        if type(value) is int:
            return
        if type(value) not in _PLAIN or value.is_neg():
            raise Unsupported(f"an argument is a {type(value).__name__} that it cannot read")
        if value.requires_grad and torch.is_grad_enabled():
            raise Unsupported("an argument needs gradients")

    def _retry(self, inputs: list[Any], error: Exception, args: Any, kwargs: Any) -> Any:
        """Replays on copies if only the strides were wrong."""
        runner = self._runner
        may_have_written = isinstance(error, rp.Error) and not isinstance(error, REFUSALS)
        if may_have_written and (runner.graph.mutated or not isinstance(error, rp.CallError)):
            raise error
        self._check_declared(args, kwargs)
        returned = {
            each.storage.place for each in runner.program.outputs if isinstance(each, Tensor)
        }
        copies = list(inputs)
        for place in runner.program.inputs.keys() - runner.graph.mutated - returned:
            if place < len(inputs) and type(inputs[place]) in _PLAIN:
                copies[place] = runner.laid_out(place, inputs)
        if not may_have_written and any(a is not b for a, b in zip(inputs, copies, strict=True)):
            try:
                assert self._replay is not None
                return self._replay(copies)
            except REFUSALS as refusal:
                error = refusal
        raise Unsupported(str(error))

    def _check_declared(self, args: Any, kwargs: Any) -> None:
        named = zip(self._nodes, self._leaves(args, kwargs), strict=True)
        paths = [((pytree.SequenceKey(1), pytree.MappingKey(n.name)), leaf) for n, leaf in named]
        try:
            _check_input_constraints_for_graph(self._nodes, paths, self._ranges)
        except RuntimeError as error:
            raise rp.GuardError(str(error)) from None

    def _fall_back(self, reason: str, args: Any, kwargs: Any) -> Any:
        leaves = self._leaves(args, kwargs)
        needs_gradients = any(torch.is_tensor(each) and each.requires_grad for each in leaves)
        with torch.set_grad_enabled(needs_gradients and torch.is_grad_enabled()):
            result = self._model(*args, **kwargs)
        self._tally.note_fallback(reason)
        return result


def export(
    model: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    options: Mapping[str, Any] | None = None,
) -> Exported:
    """Records a `torch.nn.Module` for inference, at every size that `dynamic_shapes` allows.

    The arguments are those of `torch.export.export`, and `options` are Inductor's. The example and
    the model are left as they are.
    """
    if not isinstance(model, torch.nn.Module):
        raise rp.TypeMismatchError(
            f"the model must be a torch.nn.Module, not {type(model).__name__}"
        )
    if not isinstance(args, tuple | list):
        raise rp.TypeMismatchError(f"args must be a tuple, not {type(args).__name__}")
    return Exported(model, tuple(args), dict(kwargs or {}), dynamic_shapes, dict(options or {}))
