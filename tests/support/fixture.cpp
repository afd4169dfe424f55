#include "support/fixture.h"

#include <numeric>

#include <absl/strings/str_split.h>

namespace rp::test {

testing::AssertionResult refuses(rp_status status, const std::string& pattern,
                                 const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    size_t at = 0;
    for (const std::string& part : std::vector<std::string>(absl::StrSplit(pattern, "..."))) {
      at = message.find(part, at);
      if (at == std::string::npos) break;
      at += part.size();
    }
    if (error.status() == status && at != std::string::npos && !message.empty()) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << rp_status_name(error.status()) << ": " << message;
  }
  return testing::AssertionFailure() << "it was accepted";
}

Ints count_up(int64_t width, int32_t first) {
  Ints values(width);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Ints Fixture::read(const Buffer& buffer) {
  if (buffer.type() != RP_U32) return stream.read<int32_t>(buffer);
  const std::vector<uint32_t> values = stream.read<uint32_t>(buffer);
  return {values.begin(), values.end()};
}

Buffer Fixture::run(const std::string& name, const std::vector<Value>& args,
                    const std::optional<Size>& width) {
  const std::vector<Buffer> made = stream.launch(kernel(name), args, width);
  return made.empty() ? Buffer() : made[0];
}

Recording Fixture::record(const std::vector<Input>& inputs,
                          const std::function<Buffer(const std::vector<Value>&)>& body) {
  return stream.freeze_stop({{"out", body(stream.freeze_start(inputs))}});
}

Recording Fixture::record(const std::vector<Input>& inputs, const std::function<Buffer()>& body) {
  return record(inputs, [&](const std::vector<Value>&) { return body(); });
}

}  // namespace rp::test
