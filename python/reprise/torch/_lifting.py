"""Turns what `torch.export` gives into a graph whose inputs are the arguments and the weights."""

import contextlib
import copy
import dataclasses
import itertools
import operator
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import sympy
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.numbers import int_oo

from reprise.torch._inductor import Graph, compile_graph
from reprise.torch._program import Unsupported
from reprise.torch._runner import Held

_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
# These functions of PyTorch's test sizes to choose between ways that are both right. One guesses
# which library will convolve, to tell a layout that each replay checks. One orders a sum.
_HEURISTICS = ("conv", "need_use_acc_helper")
_NEAR_FRAMES = 12


@dataclasses.dataclass
class Lifted:
    """An exported program, compiled.

    Attributes:
        module: It takes the leaves of the arguments that vary, and then the weights.
        graph: What Inductor has made of that.
        varying: The places of those leaves among all.
        names: Of the graph's inputs, by place.
        weights: Where each is found.
        fixed_outputs: The leaves of the result that the graph does not give, by place.
        conditions: All that export and Inductor took to hold of the sizes, in SymPy, except
            that the symbols of `maybe_one` are 2 or more.
        hints: Each symbol's value in the example.
    """

    module: Any
    graph: Graph
    varying: list[int]
    names: dict[int, str]
    weights: list[Held]
    fixed_outputs: dict[int, Any]
    conditions: list[Any]
    maybe_one: list[Any]
    hints: dict[Any, int]


def argument_nodes(program: Any) -> list[Any]:
    """The placeholder of each leaf of the arguments."""
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [node for node, spec in zip(nodes, specs, strict=True) if spec.kind not in _WEIGHTS]


def _holder(model: Any, program: Any, target: str) -> Held:
    path, _, name = target.rpartition(".")
    try:
        owner = operator.attrgetter(path)(model) if path else model
        holders = [owner._parameters, owner._buffers, vars(owner)]
    except AttributeError:
        holders = []
    for holder in holders:
        if isinstance(holder.get(name), torch.Tensor):
            return holder, name
    return program.state_dict | program.constants, target


@contextlib.contextmanager
def _without_heuristic_guards(shapes: Any) -> Iterator[None]:
    evaluate = shapes.evaluate_expr

    def evaluate_expr(*args: Any, **kwargs: Any) -> Any:
        callers = itertools.islice(traceback.walk_stack(sys._getframe()), _NEAR_FRAMES)
        is_heuristic = any(frame.f_code.co_name in _HEURISTICS for frame, _ in callers)
        with shapes.suppress_guards() if is_heuristic else contextlib.nullcontext():
            return evaluate(*args, **kwargs)

    shapes.evaluate_expr = evaluate_expr
    try:
        yield
    finally:
        del shapes.evaluate_expr


def _assumptions(shapes: Any, inputs: list[Any]) -> tuple[list[Any], list[Any], dict[Any, int]]:
    """The last three fields of `Lifted`."""
    sizes = [n for each in inputs for n in (each.shape if torch.is_tensor(each) else [each])]
    symbolic = [n.node.expr for n in sizes if isinstance(n, torch.SymInt)]
    conditions = [shapes.replace(guard.expr) for guard in shapes.guards]
    maybe_one, hints = [], {}
    for symbol in sorted({each for n in symbolic for each in n.free_symbols}, key=str):
        hints[symbol] = shapes.backed_var_to_val[symbol]
        bounds = shapes.var_to_range[symbol]
        maybe_one += [symbol] if bounds.lower == 2 else []
        # SymPy would drop what it takes any size to be.
        conditions += [
            sympy.Rel(symbol, limit, name, evaluate=False)
            for name, limit in (
                (">=", 1 if bounds.lower == 2 else bounds.lower),
                ("<=", bounds.upper),
            )
            if limit not in (int_oo, -int_oo)
        ]
    return conditions, maybe_one, hints


def _compile(module: Any, inputs: list[Any], options: dict[str, Any]) -> Graph:
    graphs: list[Graph] = []

    def keep(graph: Graph) -> Any:
        # PyTorch's wrappers would do what the graph leaves undone.
        if torch._guards.TracingContext.get().fw_metadata.num_mutated_inp_runtime_indices == 0:
            graphs.append(graph)
        return lambda args: None

    # A hit in that cache would not tell what Inductor assumed.
    compile_graph(
        module,
        inputs,
        options | {"fx_graph_cache": False, "fx_graph_remote_cache": False},
        keep,
        lambda run: run,
    )
    if len(graphs) != 1 or len(graphs[0].inputs) != len(inputs):
        raise Unsupported(
            "it computes nothing, needs gradients, or writes an input's alias or layout"
        )
    return graphs[0]


def lift(model: Any, program: Any, options: dict[str, Any]) -> Lifted:
    signature = program.graph_signature
    if any(spec.kind not in (*_WEIGHTS, InputKind.USER_INPUT) for spec in signature.input_specs):
        raise Unsupported("it holds an object that is no tensor")
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in signature.output_specs):
        raise Unsupported("it has effects besides writing tensors")
    graph = torch.fx.Graph()
    new_nodes: dict[Any, Any] = {}
    names: dict[int, str] = {}
    inputs: list[Any] = []

    def add_input(node: Any, name: str, example: Any) -> None:
        new_nodes[node] = graph.node_copy(node)
        names[len(inputs)] = name
        inputs.append(example)

    varying = []
    for place, node in enumerate(argument_nodes(program)):
        if isinstance(node.meta["val"], torch.Tensor | torch.SymInt):
            varying.append(place)
            add_input(node, node.name, node.meta["val"])
        else:
            new_nodes[node] = node.meta["val"]

    placeholders = program.graph.find_nodes(op="placeholder")
    fake_mode = torch._guards.detect_fake_mode([node.meta["val"] for node in placeholders])
    weights: list[Held] = []
    tied: dict[int, Any] = {}
    for node, spec in zip(placeholders, signature.input_specs, strict=True):
        if spec.kind not in _WEIGHTS or not node.users:
            new_nodes.setdefault(node, None)
            continue
        holder, key = _holder(model, program, spec.target)
        if type(holder[key]) not in (torch.Tensor, torch.nn.Parameter):
            raise Unsupported(f"{spec.target} is a {type(holder[key]).__name__}")
        if id(holder[key]) not in tied:
            weights.append((holder, key))
            fake = fake_mode.from_tensor(holder[key].detach(), static_shapes=True)
            add_input(node, f"self.{spec.target}", fake)
        new_nodes[node] = tied.setdefault(id(holder[key]), new_nodes.get(node))

    outputs = graph.graph_copy(program.graph, new_nodes)
    graph.output(tuple(each for each in outputs if isinstance(each, torch.fx.Node)))
    fixed = {k: each for k, each in enumerate(outputs) if not isinstance(each, torch.fx.Node)}
    module = torch.fx.GraphModule(program.graph_module, graph)
    shapes = (fake_mode and fake_mode.shape_env) or ShapeEnv()
    # Inductor changes the module that it is given.
    spare = torch.fx.GraphModule(module, copy.deepcopy(graph))
    with _without_heuristic_guards(shapes):
        compiled = _compile(spare, inputs, options)
    return Lifted(module, compiled, varying, names, weights, fixed, *_assumptions(shapes, inputs))
