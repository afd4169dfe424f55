// What a file stores of each part of a recording, in the terms of graph/attributes.h.
#pragma once

#include "graph/limits.h"
#include "graph/record_type.h"
#include "graph/statement.h"

namespace reprise::format {

// In place of the type of a number, this is followed by a record type's size and fields.
inline constexpr uint8_t kRecordTag = 255;

// An op describes itself.
template <class Op>
struct Schema {
  static constexpr uint8_t kTag = Op::kTag;
  static void fields(auto& io, auto& op) {
    if constexpr (requires { Op::attributes(io, op); }) Op::attributes(io, op);
  }
};

template <uint8_t kValue>
struct Tagged {
  static constexpr uint8_t kTag = kValue;
  static void fields(auto& /*io*/, auto& /*action*/) {}
};

// Statements that define values and guards.

template <>
struct Schema<TakeInput> : Tagged<1> {
  static void fields(auto& io, auto& input) {
    io.text("name", input.name, limits::kNameBytes);
    io.choice("kind", input.kind, Kind::kBuffer, Kind::kSize);
    io.element_type("type", input.type);
    if (input.kind != Kind::kBuffer) return;
    if (has_version(io, 2)) {
      io.number("rank", input.rank);
    } else if constexpr (requires { io.version(); }) {
      input.rank = kAnyRank;
    }
  }
};

template <>
struct Schema<Literal> : Tagged<2> {
  static void fields(auto& io, auto& literal) {
    io.choice("kind", literal.kind, Kind::kScalar, Kind::kSize);
    type_field(io, literal.type);
    io.number("bits", literal.bits);
  }
};

template <>
struct Schema<Constant> : Tagged<3> {
  static void fields(auto& io, auto& constant) {
    io.element_type("type", constant.type);
    io.blob("bytes", constant.bytes);
    if (!has_version(io, 2)) return;
    io.flag("shaped", constant.is_shaped);
    if (constant.is_shaped) io.list("extents", constant.extents, kMaxRank);
  }
};

template <>
struct Schema<Width> : Tagged<4> {};

template <>
struct Schema<Arithmetic> : Tagged<5> {
  static void fields(auto& io, auto& arithmetic) {
    const SizeOp last = has_version(io, 2) ? SizeOp::kConvert : SizeOp::kMax;
    io.choice("operation", arithmetic.op, SizeOp::kAdd, last);
    if (is_scalar_op(arithmetic.op)) io.flag("ieee", arithmetic.is_ieee);
    if (arithmetic.op == SizeOp::kConvert) type_field(io, arithmetic.type);
  }
};

template <>
struct Schema<Guard> : Tagged<6> {
  static void fields(auto& io, auto& guard) {
    io.choice("comparison", guard.op, SizeOp::kRequireEq, SizeOp::kRequireGe);
    io.choice("cause", guard.cause, Guard::Cause::kRequired, Guard::Cause::kRead);
  }
};

template <>
struct Schema<Create> : Tagged<7> {
  static void fields(auto& io, auto& create) { io.element_type("type", create.type); }
};

template <>
struct Schema<View> : Tagged<8> {};

template <>
struct Schema<Rearrange> : Tagged<9> {
  static void fields(auto& io, auto& change) {
    io.choice("how", change.how, Rearrange::How::kReshape, Rearrange::How::kStride);
    io.number("axis", change.axis);
    io.number("order", change.order);
  }
};

template <>
struct Schema<Measure> : Tagged<10> {
  static void fields(auto& io, auto& measure) { io.flag("strides", measure.strides); }
};

// Parts of statements and kernels.

template <>
struct Schema<int64_t> {
  static void fields(auto& io, auto& number) { io.number("number", number); }
};

template <>
struct Schema<Variation> {
  static void fields(auto& io, auto& variation) {
    io.flag("buffer", variation.buffer);
    io.flag("offset", variation.offset);
    io.flag("size", variation.size);
    io.flag("strides", variation.strides);
  }
};

template <>
struct Schema<Field> {
  static void fields(auto& io, auto& field) {
    io.choice("kind", field.kind, FieldKind::kValue, FieldKind::kMutableRef);
    io.number("offset", field.offset);
    io.element_type("type", field.type);
  }
};

template <>
struct Schema<Param> {
  static void fields(auto& io, auto& param) {
    io.choice("kind", param.kind, ParamKind::kValue, ParamKind::kIndex);
    type_field(io, param.type);
    io.flag("other_spelling", param.other_spelling);
    io.number("struct_bytes", param.struct_bytes);
    if (has_version(io, 2)) io.number("rank", param.rank);
  }
};

template <>
struct Schema<std::string> {
  static void fields(auto& io, auto& name) { io.text("name", name, limits::kSourceBytes); }
};

template <>
struct Schema<Member> {
  static void fields(auto& io, auto& member) {
    io.text("name", member.name, limits::kNameBytes);
    io.number("offset", member.offset);
    io.number("layout", member.type);
  }
};

template <>
struct Schema<TypeLayout> {
  static void fields(auto& io, auto& layout) {
    io.choice("kind", layout.kind, TypeLayout::Kind::kUnknown, TypeLayout::Kind::kRef);
    io.number("bytes", layout.bytes);
    type_field(io, layout.number);
    io.number("element", layout.element);
    io.flag("const", layout.is_const);
    io.list("members", layout.members, limits::kLayoutEntries);
  }
};

template <>
struct Schema<ForeignParam> {
  static void fields(auto& io, auto& param) {
    const ForeignKind last = has_version(io, 2) ? ForeignKind::kConstant : ForeignKind::kEnd;
    io.choice("kind", param.kind, ForeignKind::kValue, last);
    io.element_type("type", param.type);
    if (!has_version(io, 2)) return;
    io.text("name", param.name, limits::kNameBytes);
    io.number("offset", param.offset);
    io.number("alignment", param.alignment);
    io.flag("optional", param.is_optional);
    io.flag("strided", param.is_strided);
  }
};

template <>
struct Schema<ForeignGroup> {
  static void fields(auto& io, auto& group) {
    io.number("first", group.first);
    io.number("count", group.count);
    io.number("bytes", group.bytes);
  }
};

// Only those that a launch is checked against.
template <>
struct Schema<Finding> {
  static void fields(auto& io, auto& finding) {
    io.number("bytes", finding.bytes);
    io.number("alignment", finding.alignment);
    io.number("needs_address", finding.needs_address);
    io.number("only_read", finding.is_only_read);
  }
};

// The kernel table has tags of its own. A C++ kernel's source is followed by its signature, and a
// foreign one's by its findings.

template <>
struct Schema<Signature> {
  static void fields(auto& io, auto& signature) {
    io.list("params", signature.params, limits::kKernelParams);
    io.flag("raises", signature.raises);
    if (has_version(io, 2)) io.flag("divides", signature.divides);
    if (has_version(io, 2)) io.list("layouts", signature.layouts, limits::kLayoutEntries);
    if (has_version(io, 2)) io.flag("prints", signature.prints);
    if (has_version(io, 2)) io.list("names", signature.names, limits::kKernelParams);
  }
};

template <>
struct Schema<KernelSource> : Tagged<1> {
  static void fields(auto& io, auto& source) {
    io.text("name", source.name, limits::kNameBytes);
    io.text("source", source.text, limits::kSourceBytes);
    io.flag("fast_math", source.fast_math);
    io.flag("unchecked", source.unchecked);
  }
};

template <>
struct Schema<ForeignSource> : Tagged<2> {
  static void fields(auto& io, auto& source) {
    io.text("name", source.name, limits::kNameBytes);
    io.bytes("code", source.code);
    io.list("params", source.params, limits::kForeignParams);
    if (!has_version(io, 2)) return;
    io.list("structs", source.structs, limits::kKernelParams);
    io.flag("may_overlap", source.may_overlap);
    io.text("symbol", source.symbol, limits::kSourceBytes);
  }
};

template <class T>
void walk(auto& io, T& value) {
  Schema<std::remove_const_t<T>>::fields(io, value);
}

// Calls `visit` with the op or other statement that `action` holds.
void visit_action(const Action& action, auto visit) {
  std::visit(Overloaded{[&](const OpKind& op) { std::visit(visit, op); },
                        [&](const auto& other) { visit(other); }},
             action);
}

// Calls `tag` with the kernel's tag, then walks its fields.
void walk_kernel(auto& io, const Kernel& kernel, auto tag) {
  tag(Schema<KernelSource>::kTag);
  walk(io, kernel.source());
  walk(io, kernel.signature());
}

void walk_kernel(auto& io, const ForeignKernel& kernel, auto tag) {
  tag(Schema<ForeignSource>::kTag);
  walk(io, kernel.source());
  io.list("findings", kernel.findings(), limits::kForeignParams);
}

}  // namespace reprise::format
