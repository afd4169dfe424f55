"""Issues one of PyTorch's operators as the call "reprise.aten". src/backends/aten_call.h has the
form of its attributes."""

import struct
from typing import TYPE_CHECKING, Any

import torch

import reprise as rp
from reprise.torch._program import Operator, Tensor, Unsupported
from reprise.torch._sizes import Size, apply

if TYPE_CHECKING:
    from reprise.torch._recorder import Recorder

_LIBRARIES = {"cpu": ["libtorch_cpu.so"], "cuda": ["libtorch_cpu.so", "libtorch_cuda.so"]}
_ENUMS = {"ScalarTypeType": "dtype", "LayoutType": "layout", "MemoryFormatType": "memory_format"}
# A schema has these defaults as numbers.
_MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
_DEFAULTS = {
    "dtype": {4: "int64"},
    "layout": {0: "strided"},
    "memory_format": dict(enumerate(_MEMORY_FORMATS)),
}
_INTEGERS = ("IntType", "SymIntType", "BoolType", "SymBoolType")


class _Encoder:
    def __init__(self, recorder: "Recorder", step: Operator) -> None:
        self._recorder, self._op = recorder, step.op
        self.operands: list[Any] = []
        schema = step.op._schema
        self.words = [schema.name, schema.overload_name or "default"]
        for declared, value in zip(schema.arguments, step.args, strict=True):
            is_written = declared.alias_info is not None and declared.alias_info.is_write
            self._argument(declared.real_type, value, is_written, declared.N)
        self.words.append("->")
        for declared, result in zip(schema.returns, step.results, strict=True):
            self._result(declared.real_type, result)

    def _operand(self, letter: str, operand: Any) -> None:
        self.words.append(f"{letter}{len(self.operands)}")
        self.operands.append(operand)

    def _argument(self, declared: Any, value: Any, is_written: bool, length: int | None) -> None:
        kind, recorder = declared.kind(), self._recorder
        if kind == "OptionalType" and value is None:
            self.words.append("i0")
        elif kind == "OptionalType":
            self.words.append("?")
            self._argument(declared.getElementType(), value, is_written, length)
        elif kind == "ListType":
            items = value if isinstance(value, list | tuple) else [value] * (length or 1)
            self.words.append(f"[{len(items)}")
            for item in items:
                self._argument(declared.getElementType(), item, is_written, None)
        elif kind == "TensorType" and isinstance(value, Tensor):
            use = recorder.written if is_written else recorder.read
            self._operand("t", use(value, recorder.view(value)))
        elif kind in _INTEGERS and isinstance(value, Size):
            self._operand("n", recorder.number(value))
        elif kind in _INTEGERS and isinstance(value, int):
            self.words.append(f"i{value % 2**64}")
        elif kind == "FloatType" and isinstance(value, Size):
            self._operand("n", recorder.number(apply("float", value)))
        elif kind == "FloatType":
            self.words.append(f"i{struct.unpack('Q', struct.pack('d', value))[0]}")
        elif kind == "StringType":
            self.words.append(f"s{value.encode().hex()}")
        elif kind in _ENUMS:
            name = _DEFAULTS[_ENUMS[kind]].get(value) or str(value).removeprefix("torch.")
            self.words.append(f"e{_ENUMS[kind]}_{name}")
        elif kind == "DeviceObjType" and recorder.device.name.startswith(torch.device(value).type):
            self.words.append("d")
        else:
            raise Unsupported(f"PyTorch's C interface cannot pass {self._op} its {declared}")

    def _result(self, declared: Any, result: Any) -> None:
        kind = declared.kind()
        if kind == "ListType" and result is not None:
            self.words.append(f"[{len(result)}")
            for each in result:
                self._result(declared.getElementType(), each)
        elif kind == "TensorType" and (result is None or result.storage.shape is None):
            self.words.append("x")
        elif kind == "TensorType":
            self._operand("r", self._recorder.returned(result))
        elif kind in (*_INTEGERS, "FloatType"):
            self.words.append("_")
        else:
            raise Unsupported(f"PyTorch's C interface cannot take the {declared} of {self._op}")


def issue(recorder: "Recorder", step: Operator) -> None:
    encoder = _Encoder(recorder, step)
    needs = list(_LIBRARIES[recorder.device.name.partition(":")[0]])
    if step.op.namespace != "aten":
        needs.append(f"the library of {step.op.namespace}'s operators")
    rp.call(
        "reprise.aten",
        *encoder.operands,
        version=1,
        attributes=" ".join(encoder.words).encode(),
        takes_strides=True,
        may_overlap=True,
        needs=needs,
        label=str(step.op),
    )
