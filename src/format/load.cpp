// A file holds only the calls that made a recording. Builder checks them again, as it did then.
#include "format/format.h"
#include "format/header.h"
#include "format/reader.h"
#include "graph/builder.h"

namespace reprise::format {
namespace {

[[noreturn]] void refuse_tag(int tag) {
  Reader::malformed("its tag, ", tag, ", is unknown, so it may need a newer Reprise");
}

// Makes `action` the alternative with that tag, if there is one, and reads its fields.
template <class... Alternatives>
bool read_action(Reader& reader, uint8_t tag, std::variant<Alternatives...>& action) {
  const auto read_as = [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_same_v<T, OpKind>) {
      return read_action(reader, tag, action.template emplace<T>());
    } else {
      if (tag != Schema<T>::kTag) return false;
      if constexpr (Schema<T>::kTag == Launch::kTag) {
        action = launch_of(reader.kernel());
      } else {
        walk(reader, action.template emplace<T>());
      }
      return true;
    }
  };
  return (read_as(std::type_identity<Alternatives>()) || ...);
}

// What Builder takes for granted, because no call of the API can break it.
void check_form(const Statement& statement) {
  const auto check_size_type = [](Kind kind, Type type) {
    if (kind == Kind::kSize && type != Type::kI64) Reader::malformed("a size is not an i64");
  };
  const auto check_no_args = [&] {
    if (!statement.args.empty()) Reader::malformed("it takes no arguments");
  };
  if (const auto* input = std::get_if<TakeInput>(&statement.action)) {
    check_size_type(input->kind, input->type);
    if (input->kind != Kind::kBuffer) check_no_args();
    if (input->kind != Kind::kBuffer && is_record(input->type))
      Reader::malformed("a scalar is a record");
  } else if (const auto* literal = std::get_if<Literal>(&statement.action)) {
    check_size_type(literal->kind, literal->type);
    check_no_args();
    if (load_number(literal->type, &literal->bits) != literal->bits) {
      Reader::malformed("the literal does not fit in ", name_of(literal->type));
    }
  } else if (std::holds_alternative<Constant>(statement.action)) {
    check_no_args();
  }
}

class Loader {
 public:
  Loader(const Header& header, Pieces pieces)
      : reader_(header, pieces), builder_(kFreeEffort + kEffortPerByte * header.payload_bytes) {}

  std::shared_ptr<Frozen> run() && {
    std::string device = reader_.text("device");
    backend_for_device(device);
    const auto disabled_passes = reader_.read<uint32_t>("disabled passes");
    if (reader_.version() >= 2)
      builder_.set_metadata(reader_.text("metadata", limits::kMetadataBytes));
    each("blob", UINT32_MAX,
         [&] { reader_.blobs.push_back(std::make_shared<std::string>(reader_.bytes("blob"))); });
    each("kernel", limits::kOps, [&] { reader_.kernels.push_back(read_kernel()); });
    each("statement", limits::kStatements, [&] { read_statement(); });
    each("output", limits::kOutputs, [&] {
      std::string name = reader_.text("name");
      builder_.add_output(std::move(name), reader_.read<ValueId>("value"));
    });
    each("binary", UINT32_MAX, [&] { read_binary(); });
    if (!reader_.rest_is_zeros()) Reader::malformed("there is data after its last table");
    return std::make_shared<Frozen>(std::move(builder_).finish(), std::move(device),
                                    disabled_passes, std::move(code_));
  }

 private:
  void each(const char* item, size_t limit, absl::FunctionRef<void()> read_item) {
    const uint32_t count = reader_.count(absl::StrCat(item, " table").c_str(), limit);
    for (uint32_t i = 0; i < count; ++i) {
      try {
        read_item();
      } catch (const Error& error) {
        fail(error.status(), item, " ", i, ": ", error.what());
      }
    }
  }

  AnyKernel read_kernel() {
    const auto tag = reader_.read<uint8_t>("tag");
    if (tag == Schema<ForeignSource>::kTag) {
      ForeignSource foreign;
      walk(reader_, foreign);
      std::vector<Finding> findings(foreign.params.size());
      if (reader_.version() >= 2) reader_.list("findings", findings, limits::kForeignParams);
      auto kernel = std::make_shared<ForeignKernel>(std::move(foreign));
      kernel->set_findings(std::move(findings));
      return std::shared_ptr<const ForeignKernel>(std::move(kernel));
    }
    if (tag != Schema<KernelSource>::kTag) refuse_tag(tag);
    // Fields for KernelSource to check.
    struct {
      std::string text, name;
      bool fast_math, unchecked;
    } source{};
    Signature signature{.claimed = true};
    Schema<KernelSource>::fields(reader_, source);
    // Version 1 does not say.
    signature.divides = source.text.find_first_of("/%") != std::string::npos;
    walk(reader_, signature);
    return std::make_shared<const Kernel>(
        KernelSource(std::move(source.text), std::move(source.name), source.fast_math,
                     source.unchecked),
        std::move(signature));
  }

  void read_statement() {
    Statement statement;
    const auto tag = reader_.read<uint8_t>("tag");
    if (!read_action(reader_, tag, statement.action)) refuse_tag(tag);
    statement.args.resize(reader_.count("argument list", limits::kAggregateFields));
    for (ValueId& arg : statement.args) arg = reader_.read<ValueId>("argument list");
    statement.label = reader_.text("label");
    check_form(statement);
    builder_.add(std::move(statement));
  }

  void read_binary() {
    auto binary = std::make_shared<Binary>();
    for (uint64_t& word : binary->key) word = reader_.read<uint64_t>("key");
    binary->target = reader_.text("target");
    binary->bytes = reader_.bytes("code");
    if (reader_.version() >= 2) binary->host = reader_.text("host");
    if (!code_.emplace(binary->key, binary).second) Reader::malformed("its key is not unique");
  }

  Reader reader_;
  Builder builder_;
  StoredBinaries code_;
};

}  // namespace

std::shared_ptr<Frozen> load_payload(const Header& header, Pieces pieces) try {
  return Loader(header, pieces).run();
} catch (const Error& error) {
  if (error.status() == RP_ERROR_FILE) throw;
  if (error.status() == RP_ERROR_LIMIT) {
    fail(RP_ERROR_LIMIT, "the file is past a limit: ", error.what());
  }
  fail(RP_ERROR_FORMAT, "the file is not valid: ", error.what());
}

std::shared_ptr<Frozen> load(std::string_view file) {
  return load_payload(check_file(file), [&] { return file.substr(kHeaderBytes); });
}

}  // namespace reprise::format
