"""A Triton function, specialised for its arguments as Triton's own launches do it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from triton.compiler import make_backend
from triton.runtime import Autotuner, Heuristics, JITFunction

from reprise import _core
from reprise._errors import ArgumentError, StateError, TypeMismatchError
from reprise._numbers import Size, read_all
from reprise._runtime import device_or_default, paused
from reprise._types import SizeLike
from reprise._values import Immutable
from reprise.triton._binary import DIVISOR, DTYPES, Binary, gpu_target

Grid: TypeAlias = Sequence[SizeLike] | Callable[[dict[str, Any]], Sequence[SizeLike]]

_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


class _Form(NamedTuple):
    """What compiled code knows of an argument."""

    type: str
    is_divisible: bool = False
    constant: Any = None


def _is_aligned(array: _core.Array) -> bool:
    with paused():
        try:
            return _core.addresses(array)[1] % DIVISOR == 0
        except StateError:  # It is a stand-in of a loop's or a branch's.
            return False


def _may_align(param: Any, specialize: bool) -> bool:
    return specialize and not (param.do_not_specialize or param.do_not_specialize_on_alignment)


def _integer_form(param: Any, value: Any, specialize: bool) -> _Form:
    """Each comparison of a Size guards replays."""
    specialize &= not param.do_not_specialize
    if type(value) is Size and (value._is_late or not specialize):
        return _Form(param.annotation_type or "i32")
    try:
        is_narrow = value >= -(2**31) and value < 2**31
    except StateError:
        raise StateError(
            f"{param.name} follows a run-time count, so Triton cannot specialise on it; name it in "
            "do_not_specialize, or pass specialize=False"
        ) from None
    if specialize and not param.annotation_type and value == 1:
        return _Form("constexpr", constant=1)
    plain = "i32" if is_narrow else "i64" if type(value) is Size or value < 2**63 else "u64"
    is_divisible = _may_align(param, specialize) and value % DIVISOR == 0
    return _Form(param.annotation_type or plain, bool(is_divisible))


def _form_of(param: Any, value: Any, specialize: bool) -> _Form:
    if param.is_constexpr or value is None or isinstance(value, str | JITFunction):
        return _Form("constexpr", constant=read_all(value))
    if type(value) is _core.Array and value.dtype in _TYPE_NAMES:
        pointer = ("*k" if param.is_const else "*") + _TYPE_NAMES[value.dtype]
        return _Form(
            param.annotation_type or pointer, _may_align(param, specialize) and _is_aligned(value)
        )
    if isinstance(value, bool | np.bool_):
        return _Form(param.annotation_type or "u1")
    if isinstance(value, int | np.integer) and param.annotation_type[:2] not in ("fp", "bf"):
        return _integer_form(param, value, specialize)
    if isinstance(value, int | float | np.integer | np.floating):
        return _Form(param.annotation_type or "fp32")
    raise TypeMismatchError(
        f"{param.name} must be an array of numbers, a number or None but is {type(value).__name__}"
    )


def _key_of(value: Any) -> Any:
    """It tells 1 from True and 0.0 from -0.0, and is the same for two NaNs."""
    return value if isinstance(value, JITFunction) else repr(value)


class Kernel(Immutable):
    """A `@triton.jit` function whose launches are ops, so that they can be recorded and saved.

    It is launched as in Triton: `kernel[grid](x, y, n, BLOCK=256, num_warps=4)`. The grid and the
    integer arguments may be sizes. Which arrays it writes is found from its compiled code.

    Args:
        function: What `@triton.jit` made, with or without `@triton.heuristics` around it.
        specialize: Compile for whether each integer is 1, and whether it or an address is a
            multiple of 16, as Triton does. That guards replays to the same. False makes one
            recording serve all values.

    Attributes:
        name: The function's.
    """

    def __init__(self, function: Any, *, specialize: bool = True) -> None:
        self._heuristics: list[tuple[str, Any]] = []
        while isinstance(function, Heuristics):
            self._heuristics += function.values.items()
            function = function.fn
        if isinstance(function, Autotuner):
            raise TypeMismatchError(
                "a recording cannot time kernels; pass the autotuner's `fn`, and launch it with "
                "one configuration, such as `**autotuner.best_config.all_kwargs()`"
            )
        if not isinstance(function, JITFunction):
            raise TypeMismatchError(f"expected a @triton.jit function but got {function!r}")
        self.name: str = function.__name__
        self._function, self._specialize = function, bool(specialize)
        self._binaries: dict[tuple[Any, ...], Binary] = {}

    def __repr__(self) -> str:
        return f"<reprise.triton.Kernel {self.name}>"

    def __getitem__(self, grid: Grid) -> Callable[..., None]:
        """The launch with that grid: one to three sizes, or a function of the arguments by name.

        It takes the function's arguments, and Triton's options such as `num_warps`.
        """
        return functools.partial(_launch, self, grid)

    def _bind(
        self, args: tuple[Any, ...], named: dict[str, Any], call: Callable[..., Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments by name, and the options. `call` runs a function of the caller's."""
        names, named = self._function.arg_names, dict(named)
        for name, heuristic in self._heuristics:
            named[name] = call(heuristic, dict(zip(names, args, strict=False)) | named)
        options = {name: named.pop(name) for name in list(named) if name not in names}
        try:
            bound = self._function.signature.bind(*args, **named)
        except TypeError as error:
            raise ArgumentError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments), options

    def _issue(self, grid: Any, args: dict[str, Any], options: dict[str, Any]) -> None:
        if not isinstance(grid, tuple | list) or not grid:
            raise ArgumentError(f"the grid of {self.name} must be a tuple of one to three sizes")
        params = self._function.params
        args = {
            name: _core.import_array(each) if _core.is_any_array(each) else each
            for name, each in args.items()
        }
        arrays = [each for each in args.values() if type(each) is _core.Array]
        device = arrays[0].device if arrays else device_or_default(None)
        if not device.startswith("cuda"):
            raise ArgumentError(f"{self.name} runs on CUDA, but its arrays are on {device}")
        for array in arrays:
            _ = array.strides  # So that no replay passes a packed copy with the original's strides.
        forms = [_form_of(param, args[param.name], self._specialize) for param in params]
        options = {name: read_all(each) for name, each in options.items()}
        key = (device, repr(options), *((*form[:2], _key_of(form.constant)) for form in forms))
        binary = self._binaries.get(key)
        if binary is None:
            binary = self._binaries.setdefault(key, self._compile(forms, options, device))
        self._check_globals()
        binary.launch(grid, args)

    def _compile(self, forms: list[_Form], options: dict[str, Any], device: str) -> Binary:
        function = self._function
        known = vars(make_backend(gpu_target(device)).parse_options({}))
        if unknown := options.keys() - known.keys():
            raise ArgumentError(f"{self.name} has no parameter or option {min(unknown)!r}")
        named = dict(zip(function.arg_names, forms, strict=True))
        return Binary(
            function,
            {name: form.type for name, form in named.items()},
            {name: form.constant for name, form in named.items() if form.type == "constexpr"},
            {
                (at,): [["tt.divisibility", DIVISOR]]
                for at, form in enumerate(forms)
                if form.is_divisible
            },
            {"debug": function.debug, **options},
            device,
        )

    def _check_globals(self) -> None:
        for (name, _), (value, namespace) in self._function.used_global_vals.items():
            if namespace.get(name) != value:
                raise StateError(f"the global {name} has changed since {self.name} was compiled")


def _call(function: Callable[..., Any], argument: Any) -> Any:
    return function(argument)


def _launch(kernel: Kernel, grid: Grid, /, *args: Any, **named: Any) -> None:
    """`_trace/triton.py` has its model."""
    bound, options = kernel._bind(args, named, _call)
    kernel._issue(grid(bound) if callable(grid) else grid, bound, options)
