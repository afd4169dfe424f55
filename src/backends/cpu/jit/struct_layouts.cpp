#include "backends/cpu/jit/struct_layouts.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>

#include "graph/kernel.h"

namespace reprise::cpu {
namespace {

// Its name, if the prelude defines it.
std::string prelude_name(const clang::Type& type) {
  const clang::CXXRecordDecl* record = type.getAsCXXRecordDecl();
  if (record == nullptr) return {};
  const auto* space = llvm::dyn_cast<clang::NamespaceDecl>(record->getDeclContext());
  const bool is_ours =
      space != nullptr && space->getName() == "rp" && space->getParent()->isTranslationUnit();
  return is_ours ? record->getNameAsString() : "";
}

class ClangLayouts {
 public:
  explicit ClangLayouts(clang::ASTContext& ast) : ast_(ast) {}

  Layouts collect(const clang::FunctionProtoType& kernel, auto is_struct) {
    std::vector<Key> structs;
    for (unsigned i = 0; i < kernel.getNumParams(); ++i) {
      if (is_struct(i)) structs.emplace_back(held_by(kernel.getParamType(i)), false);
    }
    return collector_.collect(structs, [&](const Key& key) { return describe(key); });
  }

 private:
  using enum TypeLayout::Kind;
  // A type, and whether it is that of a bit-field.
  using Key = std::pair<const clang::Type*, bool>;

  const clang::Type* bare(clang::QualType type) const {
    clang::Qualifiers dropped;
    return ast_.getUnqualifiedArrayType(type.getCanonicalType(), dropped).getTypePtr();
  }

  // The type of the elements that a parameter takes.
  const clang::Type* held_by(clang::QualType param) const {
    const clang::Type* type = bare(param.getNonReferenceType());
    const std::string name = prelude_name(*type);
    if (name != "Out" && name != "Span" && name != "View") return type;
    const auto* own =
        llvm::cast<clang::ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
    return bare(own->getTemplateArgs()[0].getAsType());
  }

  TypeLayout with_element(TypeLayout::Kind kind, uint32_t bytes, clang::QualType element) {
    return {.kind = kind,
            .bytes = bytes,
            .element = collector_.place_of({bare(element), false}),
            .is_const = kind != kArray && ast_.getBaseElementType(element).isConstQualified()};
  }

  void add_members(const clang::CXXRecordDecl& record, int64_t start,
                   std::vector<Member>& members) {
    const clang::ASTRecordLayout& layout = ast_.getASTRecordLayout(&record);
    for (const clang::CXXBaseSpecifier& specifier : record.bases()) {
      const clang::CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
      add_members(*base, start + layout.getBaseClassOffset(base).getQuantity(), members);
    }
    for (const clang::FieldDecl* field : record.fields()) {
      if (field->isUnnamedBitField()) continue;
      auto offset = static_cast<int64_t>(layout.getFieldOffset(field->getFieldIndex()) / 8);
      if (field->isBitField()) {
        offset -= offset % ast_.getTypeSizeInChars(field->getType()).getQuantity();
      }
      members.push_back({field->getNameAsString(), static_cast<uint32_t>(start + offset),
                         collector_.place_of({bare(field->getType()), field->isBitField()})});
    }
  }

  TypeLayout describe_record(const clang::CXXRecordDecl& record, uint32_t bytes) {
    if (record.isDynamicClass()) return {.bytes = bytes};
    TypeLayout layout{record.isUnion() ? kUnion : kStruct, bytes};
    add_members(record, 0, layout.members);
    return layout;
  }

  TypeLayout describe(const Key& key) {
    const clang::Type& type = *key.first;
    if (type.isFunctionPointerType()) return {.bytes = sizeof(void*)};
    if (type.isPointerType() || type.isReferenceType()) {
      return with_element(kPointer, sizeof(void*), type.getPointeeType());
    }
    if (type.isIncompleteType() || type.isFunctionType()) return {};
    const int64_t size = ast_.getTypeSizeInChars(&type).getQuantity();
    if (size > UINT32_MAX) return {};
    const auto bytes = static_cast<uint32_t>(size);

    if (key.second) return {kBits, bytes};
    if (type.isEnumeralType()) return {kEnum, bytes};
    if (type.isBooleanType()) return {kNumber, bytes, Type::kBool};
    if (type.isIntegerType() || type.isRealFloatingType()) {
      return number_layout(
          bytes, type.isRealFloatingType(),
          type.isSignedIntegerType() || type.isSpecificBuiltinType(clang::BuiltinType::Char_U));
    }
    if (const auto* array = llvm::dyn_cast<clang::ConstantArrayType>(&type)) {
      return with_element(kArray, bytes, array->getElementType());
    }
    const clang::CXXRecordDecl* record = type.getAsCXXRecordDecl();
    if (record == nullptr) return {.bytes = bytes};
    const std::string name = prelude_name(type);
    if (name == "half") return {kNumber, bytes, Type::kF16};
    if (name == "bfloat16") return {kNumber, bytes, Type::kBF16};
    if (name == "vec" || name == "mat") {
      const clang::CXXRecordDecl* parts = record->bases_begin()->getType()->getAsCXXRecordDecl();
      return with_element(kArray, bytes, parts->field_begin()->getType());
    }
    if (name != "Ref") return describe_record(*record, bytes);
    const auto& ref = llvm::cast<clang::ClassTemplateSpecializationDecl>(*record);
    return with_element(kRef, bytes, ref.getTemplateArgs()[0].getAsType());
  }

  clang::ASTContext& ast_;
  LayoutCollector<Key> collector_;
};

}  // namespace

Layouts read_layouts(clang::ASTContext& ast) {
  const auto find = [&](const char* name) {
    return ast.getTranslationUnitDecl()->lookup(&ast.Idents.get(name));
  };
  const auto* pointer = find("rp_kernel_pointer").find_first<clang::TypedefNameDecl>();
  const auto* descriptor = find("rp_signature").find_first<clang::VarDecl>();
  if (pointer == nullptr || !pointer->getUnderlyingType()->isFunctionPointerType() ||
      descriptor == nullptr || !descriptor->hasInit() || descriptor->evaluateValue() == nullptr) {
    return {};
  }
  // As parse_signature() reads them.
  const clang::APValue& words = descriptor->evaluateValue()->getStructField(0);
  const auto is_struct = [&](unsigned param) {
    if (param >= words.getArrayInitializedElts()) return false;
    const uint64_t word = words.getArrayInitializedElt(param).getInt().getZExtValue();
    return (word & 7) == static_cast<uint64_t>(ParamKind::kStruct) + 1 || word >> 16 != 0;
  };
  const clang::QualType kernel = pointer->getUnderlyingType()->getPointeeType();
  return ClangLayouts(ast).collect(*kernel->castAs<clang::FunctionProtoType>(), is_struct);
}

}  // namespace reprise::cpu
