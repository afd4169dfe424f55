// Files that are damaged, and files that are whole but say what no recording could.
#include <bit>
#include <cmath>
#include <random>

#include "format/any_file.h"
#include "format/samples.h"
#include "format/statements.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

using namespace forge;
using Loader = Fixture;

// The statements follow an i32 buffer input, which is value 0.
std::string after_input(std::vector<std::string> statements) {
  statements.insert(statements.begin(), buffer_input("x"));
  return Payload{.statements = statements}.file();
}

TEST_F(Loader, ReadsAFileWrittenFromTheSpecification) {
  const Payload payload{
      .blobs = {bytes(u32(100))},
      .kernels = {kernel_entry("void f(int a, int b, rp::Out<int> c) { c = a + b; }",
                               {param(RP_PARAM_VALUE, RP_I32), param(RP_PARAM_VALUE, RP_I32),
                                param(RP_PARAM_OUT, RP_I32)})},
      .statements = {buffer_input("x"), statement(kConstant, u8(RP_I32) + u32(0)),
                     statement(kLaunch, u32(0), {0, 1, kNew, kAbsent}),
                     statement(kPrefixReduce, u8(RP_ADD) + u8(0) + u8(0), {kNew, 2, kAbsent})},
      .outputs = {text("out") + u32(3)}};
  EXPECT_EQ(replay(load_memory(payload.file()), {ints({1, 2})}), (Ints{101, 203}));
}

TEST_F(Loader, Version1IgnoresNanAndChecksSums) {
  const auto reducing = [](rp_operator op, rp_type type) {
    return load_memory(Payload{
        .statements = {buffer_input("x", type), statement(kReduce, u8(op), {kNew, 0, kAbsent})},
        .outputs = {text("out") + u32(1)}}
                           .file());
  };
  const Buffer x = stream.from_host(std::vector<float>{1, NAN, 3});
  const Recording migrated = load_memory(save_memory(reducing(RP_MAX, RP_F32)));
  EXPECT_EQ(stream.read<float>(stream.replay(migrated, {x})[0])[0], 3);
  EXPECT_DATA_ERROR("does not fit",
                    stream.replay(reducing(RP_ADD, RP_I32), {ints({INT32_MAX, 1})}));
}

TEST_F(Loader, RefusesEveryTruncationAndEveryFlippedBit) {
  const std::string file = read_file(golden_path("primitives"));
  EXPECT_INVALID("empty", "");
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_INVALID("truncated", file.substr(0, size));
  }
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string flipped = file;
    flipped[bit / 8] ^= static_cast<char>(1 << bit % 8);
    const bool renames = bit / 8 >= 1 && bit / 8 <= 3;
    EXPECT_INVALID(renames ? "not a saved recording" : "damaged", flipped);
  }
  EXPECT_INVALID("goes on past", file + "\n");
}

TEST_F(Loader, AByteChangedPastTheChecksumIsRefusedOrCanBePlanned) {
  int loaded = 0;
  for (const Sample& each : samples()) {
    const std::string file = read_file(golden_path(each.name));
    // Compiled code comes last, and loading does not look inside it.
    const size_t end = std::min(file.find("cpu-"), file.size());
    for (size_t at = kHeaderBytes; at < end; at += scaled(3, 23)) {
      std::string changed = file;
      changed[at] = static_cast<char>(changed[at] + (changed[at] > 0 && at % 2 == 0 ? -1 : 1));
      try {
        describe(load_memory(reseal(changed)), {.plan = true});
        ++loaded;
      } catch (const Error& error) {
        EXPECT_TRUE(error.status() == RP_ERROR_FORMAT || error.status() == RP_ERROR_LIMIT)
            << each.name << " at " << at << ": " << error.what();
      }
    }
  }
  EXPECT_GT(loaded, 0);
}

// A short form of the fuzzer. Small values make other tags, flags and arguments.
TEST_F(Loader, AFileWithSeveralBytesChangedIsRefusedOrWorks) {
  const char* rounds_wanted = std::getenv("REPRISE_TEST_MUTANTS");
  const int64_t rounds = rounds_wanted != nullptr ? std::atoll(rounds_wanted) : scaled(1500, 100);
  for (const char* name : {"control", "scalars", "reducers"}) {
    const std::string file = read_file(golden_path(name));
    const size_t end = std::min(file.find("cpu-"), file.size());
    // Past the last kernel's source, if there is one.
    const size_t source_end = file.rfind("}\n", end);
    const size_t begin = source_end < end ? source_end : kHeaderBytes;
    std::mt19937 random(1);
    int64_t loaded = 0;
    for (int64_t round = 0; round < rounds; ++round) {
      std::string changed = file;
      for (size_t left = 1 + random() % 3; left > 0;) {
        char& byte = changed[begin + random() % (end - begin)];
        // Most zeros are the high bytes of counts.
        if (byte == 0 && random() % 16 != 0) continue;
        byte = static_cast<char>(random() % 2 == 0 ? byte + random() % 7 - 3 : random() % 48);
        --left;
      }
      loaded += load_and_use(reseal(changed)) ? 1 : 0;
    }
    std::printf("%s: %ld of %ld changed files load\n", name, loaded, rounds);
    EXPECT_GT(loaded, 0);
  }
}

TEST_F(Loader, RefusesAConstantThatIsCutShort) {
  const Buffer x = ints({1, 2, 3});
  const Buffer c = ints({0x41414141, 0x42424242, 0x43434343});
  const std::string file = save_memory(record({{"x", x}}, [&] {
    stream.freeze_constant(c);
    return stream.launch(kernel("void f(int a, int b, rp::Out<int> c) { c = a + b; }", "f"),
                         {x, c})[0];
  }));
  const size_t at = file.find("AAAABBBBCCCC");
  const std::string cut = std::string(file).erase(at + 10, 2);
  EXPECT_INVALID("truncated", cut);
  EXPECT_INVALID("not valid", reseal(cut));
  EXPECT_INVALID("ends inside an element", reseal(std::string(cut).replace(at - 8, 8, u64(10))));
}

TEST_F(Loader, NamesOtherKindsOfFile) {
  std::string file = read_file(golden_path("sizes"));
  EXPECT_INVALID("version 3 and needs a newer Reprise", seal(file.substr(kHeaderBytes), 3));
  EXPECT_INVALID("not a saved recording...NUMPY", "\x93NUMPY\1");
  EXPECT_INVALID("git-lfs", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_INVALID("copying it as text", file.erase(file.find('\r'), 1));
  EXPECT_INVALID("little-endian", seal(u8(0) + text("cpu")));
  EXPECT_INVALID("\"tpu\" is not a device", Payload{.device = "tpu"}.file());
}

TEST_F(Loader, HoldsARecordingToItsLimits) {
  const auto with_statements = [](uint32_t count, const std::string& statements) {
    return seal(u8(1) + text("cpu") + u32(0) + list({}) + list({}) + u32(count) + statements);
  };
  constexpr uint32_t kStatements = 1 << 24;
  EXPECT_PAST_LIMIT("limit is 16777216",
                    with_statements(kStatements + 1, std::string(kStatements + 1, '\0')));
  if (is_small()) return;
  constexpr uint32_t kOps = 1 << 20;
  const std::string fill = statement(kFill, "", {0, 1});
  std::string statements = buffer_input("x") + size_input("n");
  for (uint32_t i = 0; i <= kOps; ++i) statements += fill;
  EXPECT_PAST_LIMIT("statement 1048578: a recording has at most 1048576 ops",
                    with_statements(kOps + 3, statements));
}

TEST_F(Loader, TrustsNoLength) {
  EXPECT_PAST_LIMIT("at most", header(1, uint64_t{1} << 40, 0));
  EXPECT_PAST_LIMIT("at most", header(1, (uint64_t{32} << 30) - kHeaderBytes + 1, 0));
  EXPECT_INVALID("truncated", header(1, (uint64_t{32} << 30) - kHeaderBytes, 0));
  EXPECT_INVALID("ends within the blob table", seal(u8(1) + text("cpu") + u32(0) + u32(~0u)));
  EXPECT_INVALID("blob 0: it ends within", Payload{.blobs = {u64(~uint64_t{0})}}.file());
  EXPECT_PAST_LIMIT("name", after_input({buffer_input(std::string(1025, 'y'))}));
  EXPECT_PAST_LIMIT("argument list",
                    after_input({statement(kCopy, "", std::vector<uint32_t>(4097))}));
  EXPECT_PAST_LIMIT("fields", after_input({u8(kAggregate) + u64(8) + text(std::string(4097, 0))}));
  EXPECT_PAST_LIMIT("aggregate", after_input({statement(kAggregate, u64(1 << 30) + u32(0))}));
  EXPECT_PAST_LIMIT("source",
                    Payload{.kernels = {kernel_entry(std::string(5 << 20, ' '), {})}}.file());
  EXPECT_INVALID("data after", Payload{.padding = u32(0) + u8(1)}.file());
}

TEST_F(Loader, TrustsNoIndexOrEnumerator) {
  EXPECT_INVALID("statement 1...tag, 200...newer", after_input({statement(200, "")}));
  EXPECT_INVALID("kernel 0...tag, 3", Payload{.kernels = {u8(3)}}.file());
  EXPECT_INVALID("no kernel 0", after_input({statement(kLaunch, u32(0), {0, kAbsent})}));
  EXPECT_INVALID("no blob 7", after_input({statement(kConstant, u8(RP_I32) + u32(7))}));
  EXPECT_INVALID("value 1 is used before", after_input({statement(kCopy, "", {kNew, 1})}));
  EXPECT_INVALID("output 0: value 5", Payload{.outputs = {text("out") + u32(5)}}.file());
  EXPECT_INVALID("13 is not a valid type", after_input({buffer_input("y", 13)}));
  EXPECT_INVALID("valid kind", after_input({statement(kInput, text("y") + u8(3) + u8(0))}));
  EXPECT_INVALID("valid operator", after_input({statement(kReduce, u8(6), {kNew, 0, kAbsent})}));
  EXPECT_INVALID("valid operation",
                 after_input({size_input("n"), statement(kArithmetic, u8(8), {1, 1})}));
  EXPECT_INVALID("valid comparison",
                 after_input({size_input("n"), statement(kGuard, u8(6) + u8(0), {1, 1})}));
  EXPECT_INVALID("valid exclusive", after_input({statement(kPrefixReduce, u8(0) + u8(2) + u8(0))}));
  EXPECT_INVALID("valid kind", Payload{.kernels = {kernel_entry("", {param(7, RP_I32)})}}.file());
}

TEST_F(Loader, ChecksEachStatementAgain) {
  EXPECT_INVALID("does not fit in u8",
                 after_input({statement(kLiteral, u8(0) + u8(RP_U8) + u64(256))}));
  EXPECT_INVALID("does not fit in bool",
                 after_input({statement(kLiteral, u8(0) + u8(RP_BOOL) + u64(2))}));
  EXPECT_INVALID("not an i64", after_input({statement(kLiteral, u8(1) + u8(RP_F32) + u64(0))}));
  EXPECT_INVALID("no arguments",
                 after_input({statement(kInput, text("n") + u8(1) + u8(RP_I32), {0})}));
  EXPECT_INVALID("null byte", after_input({buffer_input({"a\0b", 3})}));
  EXPECT_INVALID("two inputs are named x", after_input({buffer_input("x")}));
  EXPECT_INVALID("must hold i32",
                 after_input({buffer_input("y", RP_U8), statement(kCopy, "", {1, 0})}));
  EXPECT_INVALID("negative", after_input({size_literal(-1), statement(kView, "", {0, 1, 1})}));
  EXPECT_INVALID("nothing has written",
                 after_input({size_literal(4), statement(kCreate, u8(RP_I32), {1}),
                              statement(kCopy, "", {kNew, 2})}));
  EXPECT_INVALID("not the name of a function",
                 Payload{.kernels = {kernel_entry("", {}, "f(); g")}}.file());

  const Recording viewing =
      load_memory(after_input({size_literal(4), statement(kView, "", {0, 1, 1})}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "ends at 8", viewing.dry_run({width(7)}));
}

TEST_F(Loader, ChecksTheOperandsOfScalarArithmetic) {
  const auto arithmetic = [](const std::string& fields, const std::vector<uint32_t>& args,
                             uint32_t version = 2) {
    return Payload{
        .statements = {version == 1 ? buffer_input("x") : shaped_input("x"), size_input("n"),
                       statement(kInput, text("t") + u8(1) + u8(RP_F32)),
                       statement(kArithmetic, fields, args)},
        .version = version}
        .file();
  };
  const auto scalar_op = [](rp_scalar_op op) { return u8(11 + op) + u8(0); };
  load_memory(arithmetic(scalar_op(RP_SCALAR_MUL), {2, 2}));
  EXPECT_INVALID("valid operation", arithmetic(scalar_op(RP_SCALAR_MUL), {2, 2}, 1));
  EXPECT_INVALID("valid operation", arithmetic(u8(36), {1, 1}));
  EXPECT_INVALID("must be a float but is a size", arithmetic(scalar_op(RP_SCALAR_MUL), {2, 1}));
  EXPECT_INVALID("is a buffer", arithmetic(scalar_op(RP_SCALAR_LT), {0, 1}));
  EXPECT_INVALID("takes 1 arguments", arithmetic(scalar_op(RP_SCALAR_SIN), {2, 2}));
  EXPECT_INVALID("must be bool", arithmetic(scalar_op(RP_SCALAR_NOT), {2}));
  EXPECT_INVALID("must be a size", arithmetic(u8(RP_SIZE_POW), {1, 2}));
  EXPECT_INVALID("f32 does not convert to u8", arithmetic(u8(35) + u8(0) + u8(RP_U8), {2}));
}

TEST_F(Loader, ChecksTheAxesOfViews) {
  enum : uint8_t { kReshape, kRange, kSlice, kSelect, kAddAxis, kPermute, kStride };
  const auto view = [](uint8_t rank, uint8_t how, uint8_t axis, uint32_t order,
                       const std::vector<uint32_t>& args) {
    return Payload{.statements = {shaped_input("x", rank), size_input("n"),
                                  statement(kRearrange, u8(how) + u8(axis) + u32(order), args)},
                   .version = 2}
        .file();
  };
  load_memory(view(2, kPermute, 2, 0x01, {0}));
  EXPECT_INVALID("named once", view(2, kPermute, 2, 0x11, {0}));
  EXPECT_INVALID("named once", view(2, kPermute, 2, 0x02, {0}));
  EXPECT_INVALID("named once", view(2, kPermute, 3, 0x210, {0}));
  EXPECT_INVALID("the axis is 2 but the rank is 2", view(2, kSelect, 2, 0, {0, 1}));
  EXPECT_INVALID("takes 3 sizes", view(2, kSlice, 0, 0, {0, 1, 1}));
  EXPECT_INVALID("must be a size", view(2, kRange, 0, 0, {0, 0, 1}));
  EXPECT_INVALID("takes 1 arguments", view(2, kReshape, 255, 0, {}));
  EXPECT_INVALID("an extent has no stride", view(2, kStride, 0, 0, {0, 1, 1}));
  EXPECT_INVALID("valid how", view(2, kStride + 1, 0, 0, {0}));
  EXPECT_PAST_LIMIT("at most 8 axes", view(8, kAddAxis, 0, 0, {0}));
  EXPECT_PAST_LIMIT("at most 8 axes", view(9, kSelect, 0, 0, {0, 1}));
}

TEST_F(Loader, SignatureThatIsNotTheSourcesIsRefusedBeforeItRuns) {
  const Buffer x = stream.from_host(std::vector<uint8_t>(16));
  // A kernel that may raise runs even if it writes nothing.
  const auto replay_as = [&](const std::string& source, const std::string& claimed,
                             bool raises = true) {
    const Payload payload{.kernels = {kernel_entry(source, {claimed}, "f", raises)},
                          .statements = {buffer_input("x", RP_U8), size_literal(16),
                                         statement(kLaunch, u32(0), {0, 1})}};
    stream.replay(load_memory(payload.file()), {x});
    stream.wait();
  };
  const std::string big = "struct S { char a[4096]; }; void f(const S&) {}";
  // The honest kernel's code is loaded, and must not be taken for this one's.
  stream.launch(kernel(big, "f"), {stream.aggregate(4096, {})}, 16);
  replay_as("void f(uint8_t& x) { ++x; }", param(RP_PARAM_IN_OUT, RP_U8));
  const char* kRefusal = "kernel f...signature";
  EXPECT_REFUSED(RP_ERROR_FORMAT, kRefusal, replay_as(big, param(RP_PARAM_STRUCT, RP_U8, 16)));
  EXPECT_REFUSED(RP_ERROR_FORMAT, kRefusal,
                 replay_as("void f(double x) {}", param(RP_PARAM_VALUE, RP_U8)));
  EXPECT_REFUSED(
      RP_ERROR_FORMAT, kRefusal,
      replay_as("void f(rp::Span<uint8_t> x) { x[0] = 1; }", param(RP_PARAM_SPAN, RP_U8)));
  EXPECT_REFUSED(RP_ERROR_FORMAT, kRefusal,
                 replay_as("void f(uint8_t& x) { rp::Stack<float, 1> s; if (x) s.pop(); }",
                           param(RP_PARAM_IN_OUT, RP_U8), false));
}

TEST_F(Loader, SignatureOfVersionOneGetsItsLayoutsFromTheSource) {
  const auto with_field_of = [&](rp_type type) {
    const char* source = "struct S { float gain; }; void f(S s, rp::Out<int> y) { y = s.gain; }";
    return load_memory(Payload{
        .kernels = {kernel_entry(source,
                                 {param(RP_PARAM_STRUCT, RP_U8, 4), param(RP_PARAM_OUT, RP_I32)})},
        .statements = {statement(kLiteral, u8(0) + u8(type) + u64(std::bit_cast<uint32_t>(2.0F))),
                       statement(kAggregate,
                                 u64(4) + list({u8(RP_FIELD_VALUE) + u32(0) + u8(type)}), {0}),
                       size_literal(1), statement(kLaunch, u32(0), {1, kNew, 2})},
        .outputs = {text("y") + u32(3)}}
                           .file());
  };
  const Recording right = with_field_of(RP_F32);
  EXPECT_EQ(replay(right, {}), Ints{2});
  const char* target = nullptr;
  check(rp_device_target(device().get(), &target));
  const char* kRefusal = "is i32 but fills member gain";
  for (const Recording& wrong :
       {with_field_of(RP_I32), load_memory(save_memory(with_field_of(RP_I32)))}) {
    EXPECT_REFUSED(RP_ERROR_TYPE, kRefusal, replay(wrong, {}));
    EXPECT_REFUSED(RP_ERROR_TYPE, kRefusal, save_memory(wrong, {target}));
    EXPECT_REFUSED(RP_ERROR_TYPE, kRefusal,
                   record({}, [&] { return stream.replay(wrong, {})[0]; }));
    stream.freeze_abort();
  }
}

TEST_F(Loader, SignatureHoldsLayoutsThatAreCheckedLikeTheRest) {
  const auto layout = [](uint8_t kind, rp_type type, const std::vector<std::string>& members = {}) {
    return u8(kind) + u32(4) + u8(type) + u32(0) + u8(0) + list(members);
  };
  const auto file = [&](rp_type field, const std::vector<std::string>& layouts) {
    const std::string kernel = kernel_entry(
        "struct S { float gain; }; void f(S s, rp::Out<int> y) { y = s.gain; }",
        {param(RP_PARAM_STRUCT, RP_U8, 4) + u8(0), param(RP_PARAM_OUT, RP_I32) + u8(0)});
    return seal(
        u8(1) + text("cpu") + u32(0) + text("") + list({}) +
            list({kernel + u8(0) + list(layouts) + u8(0) + list({text("s"), text("y")})}) +
            list({statement(kLiteral, u8(0) + u8(field) + u64(std::bit_cast<uint32_t>(2.0F))),
                  statement(kAggregate, u64(4) + list({u8(RP_FIELD_VALUE) + u32(0) + u8(field)}),
                            {0}),
                  size_literal(1), statement(kLaunch, u32(0), {1, kNew, 2})}) +
            list({text("y") + u32(3)}) + list({}),
        2);
  };
  const auto holding = [&](uint32_t place) {
    return layout(4, RP_BOOL, {text("gain") + u32(0) + u32(place)});
  };
  EXPECT_EQ(replay(load_memory(file(RP_F32, {holding(1), layout(1, RP_F32)})), {}), Ints{2});
  EXPECT_INVALID("is i32 but fills member gain", file(RP_I32, {holding(1), layout(1, RP_F32)}));
  EXPECT_REFUSED(RP_ERROR_FORMAT, "kernel f...signature",
                 replay(load_memory(file(RP_I32, {holding(1), layout(1, RP_I32)})), {}));
  EXPECT_INVALID("not listed", file(RP_F32, {holding(1)}));
  EXPECT_PAST_LIMIT("nested too deeply", file(RP_F32, {holding(0)}));
}

// Keys cover the target, so changing them is what a file from another processor looks like.
// Its code is never read.
struct ForeignEntry {
  static std::string param(rp_foreign_kind kind, const std::string& name = "", uint32_t offset = 0,
                           uint32_t alignment = 0) {
    return u8(kind) + u8(RP_I32) + text(name) + u32(offset) + u32(alignment) + u8(0) + u8(0);
  }
  static std::string finding(uint32_t bytes = 0, uint8_t alignment = 0,
                             bool needs_address = false) {
    return u32(bytes) + u8(alignment) + u8(needs_address) + u8(0);
  }

  std::vector<std::string> params{param(RP_FOREIGN_SPAN, "", 8), param(RP_FOREIGN_CONSTANT, "c")};
  std::vector<std::string> structs{u32(0) + u32(1) + u32(16)};
  std::vector<std::string> findings{finding(), finding(8)};
  std::vector<uint32_t> args{0, 0, kAbsent};

  std::string file() const {
    return Payload{.kernels = {u8(2) + text("f") + bytes("") + list(params) + list(structs) +
                               u8(0) + text("") + list(findings)},
                   .statements = {shaped_input("x"), statement(kLaunch, u32(0), args)},
                   .version = 2}
        .file();
  }
};

TEST_F(Loader, ChecksTheDeclarationsOfAForeignKernel) {
  using Entry = ForeignEntry;
  const Recording whole = load_memory(Entry().file());
  EXPECT_EQ(whole.dry_run({width(2)}).report.input_bytes, 8);
  EXPECT_REFUSED(RP_ERROR_GUARD, "constant c is given 3", whole.dry_run({width(3)}));

  const auto with_struct = [](uint32_t first, uint32_t count, uint32_t bytes) {
    return Entry{.structs = {u32(first) + u32(count) + u32(bytes)}}.file();
  };
  EXPECT_INVALID("has only 15 bytes", with_struct(0, 1, 15));
  EXPECT_INVALID("at least one byte", with_struct(0, 1, 0));
  EXPECT_PAST_LIMIT("at most 32764 bytes", with_struct(0, 1, UINT32_MAX));
  EXPECT_INVALID("members that are not there", with_struct(0, 2, 16));
  EXPECT_INVALID("members that are not there", with_struct(1, UINT32_MAX, 16));
  EXPECT_INVALID("members that are not there",
                 Entry{.structs = std::vector(2, Entry().structs[0])}.file());

  const auto with_param = [](const std::string& first) {
    return Entry{.params = {first, Entry().params[1]}}.file();
  };
  EXPECT_INVALID("has only 16 bytes", with_param(Entry::param(RP_FOREIGN_SPAN, "", UINT32_MAX)));
  EXPECT_INVALID("no power of two", with_param(Entry::param(RP_FOREIGN_SPAN, "", 0, 256)));
  EXPECT_INVALID("named c", with_param(Entry::param(RP_FOREIGN_SPAN, "c")));
  EXPECT_INVALID("control characters", with_param(Entry::param(RP_FOREIGN_SPAN, "a\n")));
  EXPECT_INVALID("not a valid kind", with_param(Entry::param(RP_FOREIGN_BY_VALUE)));

  EXPECT_INVALID("findings", Entry{.findings = {Entry::finding()}}.file());
  EXPECT_INVALID("findings", Entry{.findings = {Entry::finding(0, 3), Entry::finding(8)}}.file());
  EXPECT_INVALID("constant c is not set", Entry{.args = {0, kAbsent, kAbsent}}.file());
  EXPECT_INVALID("is null", Entry{.findings = {Entry::finding(0, 0, true), Entry::finding(8)},
                                  .args = {kAbsent, 0, kAbsent}}
                                .file());
}

TEST_F(Loader, FileWithoutCodeIsDescribedAndSavedWithoutACompile) {
  const std::string file =
      Payload{.kernels = {kernel_entry("no C++", {param(RP_PARAM_IN_OUT, RP_I32)})},
              .statements = {buffer_input("x"), statement(kLaunch, u32(0), {0, kAbsent})}}
          .file();
  const uint64_t compiles = stats().compiles;
  const Recording loaded = load_memory(file);
  EXPECT_NE(describe(loaded, {.plan = true}).find(R"("code":[])"), std::string::npos);
  EXPECT_EQ(describe(load_memory(save_memory(loaded)), {.sources = true}),
            describe(loaded, {.sources = true}));
  EXPECT_EQ(stats().compiles, compiles);
}

TEST_F(Loader, CodeForAnotherTargetIsNeverLoaded) {
  const char* target = nullptr;
  check(rp_device_target(device().get(), &target));
  std::string file = save_memory(sample("kernels").record(stream));
  const std::string tag = text(target);
  int binaries = 0;
  for (size_t at = 0; (at = file.find(tag, at + 1)) != std::string::npos; ++binaries) {
    file[at - 1] ^= 1;
    file[at + tag.size() - 1] = '?';
    file.replace(at + tag.size() + 8, 64, 64, '\xcc');
  }
  const uint64_t compiles = settled_stats().compiles;
  check(rp_clear_caches());
  sample("kernels").check(stream, load_memory(reseal(file)));
  EXPECT_GT(binaries, 0);
  EXPECT_GE(stats().compiles, compiles + binaries);
}

// Every two of these views need a guard that keeps them apart.
TEST_F(Loader, SmallFileCannotDemandGreatEffort) {
  constexpr uint32_t kViews = 4000;
  Payload payload{.kernels = {kernel_entry("", {param(RP_PARAM_STRUCT, RP_U8)})},
                  .statements = {buffer_input("x"), size_input("n")}};
  std::vector<std::string> fields;
  std::vector<uint32_t> views;
  for (uint32_t i = 0; i < kViews; ++i) {
    payload.statements.push_back(size_literal(i));
    payload.statements.push_back(statement(kView, "", {0, 2 + 2 * i, 1}));
    fields.push_back(u8(RP_FIELD_MUTABLE_ADDRESS) + u32(8 * i) + u8(RP_I32));
    views.push_back(3 + 2 * i);
  }
  payload.statements.push_back(statement(kAggregate, u64(8 * kViews) + list(fields), views));
  payload.statements.push_back(statement(kLaunch, u32(0), {2 + 2 * kViews, 1}));
  EXPECT_PAST_LIMIT("than its size allows", payload.file());
}

TEST_F(Loader, RecordingThatTakesGreatEffortIsPaddedAndLoads) {
  constexpr int kViews = 200;
  const Buffer x = ints(Ints(kViews));
  const std::string name(1000, 'x');
  const Recording recording = record({{name, x}, {name + "n", Size(1)}}, [&](const auto& in) {
    const Size n = stream.size(in[1]);
    std::vector<Field> fields;
    std::vector<Buffer> views;
    for (size_t i = 0; i < kViews; ++i) {
      views.push_back(stream.view(x, n * int64_t(i), n));
      fields.push_back({RP_FIELD_MUTABLE_ADDRESS, 8 * i, views.back()});
    }
    const char* source =
        "struct S { int* p[200]; }; void f(rp::Index i, const S& s) { *s.p[i] = i; }";
    stream.launch(kernel(source, "f"), {stream.aggregate(8 * kViews, fields)}, kViews);
    return Buffer(x);
  });
  const std::string file = save_memory(recording);
  EXPECT_EQ(replay(load_memory(file), {ints(Ints(kViews)), Size(1)}), count_up(kViews));
  const size_t unpadded = file.find_last_not_of('\0') + 1024;
  EXPECT_PAST_LIMIT("than its size allows", reseal(file.substr(0, kHeaderBytes + unpadded)));
}

}  // namespace
}  // namespace rp::test
