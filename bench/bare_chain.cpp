// The public API hands out no entry points, so this file alone looks inside the library.
#include "bare_chain.h"

#include "backends/code_cache.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/cpu_compiler.h"
#include "capi/handles.h"

namespace bench {

std::function<void()> bare_chain(const rp::Recording& chain, const std::vector<float>& x,
                                 std::vector<float>& y) {
  using namespace reprise;
  struct Call {
    cpu::Entry entry;
    const Arg* ports;
  };
  struct State {
    std::shared_ptr<const Program> program;
    std::vector<std::shared_ptr<const LoadedCode>> code;
    std::vector<Call> calls;
    std::vector<int64_t> frame;
    std::vector<float> spare;
  };
  const auto state = std::make_shared<State>();
  state->program = chain.get()->frozen->plan(cpu::backend()).program;
  state->frame = state->program->initial_frame;
  // Two temporaries, each on cache lines of its own.
  const size_t stride = (x.size() + 15) / 16 * 16;
  state->spare.resize(2 * stride + 16);
  const int64_t spare = (reinterpret_cast<int64_t>(state->spare.data()) + 63) / 64 * 64;

  auto from = reinterpret_cast<int64_t>(x.data());
  for (const Step& step : state->program->steps) {
    const Pipeline& pipeline = state->program->pipelines[step.pipeline];
    const int64_t to = &step == &state->program->steps.back()
                           ? reinterpret_cast<int64_t>(y.data())
                           : spare + int64_t(state->calls.size() % 2 * stride * sizeof(float));
    for (size_t k = 0; k < pipeline.ports.size(); ++k) {
      if (pipeline.ports[k].mode != Port::Mode::kElement) continue;
      state->frame[step.ports[k].value] = pipeline.ports[k].store ? to : from;
      state->frame[step.ports[k].width] = std::ssize(x);
    }
    from = to;
    state->code.push_back(load_code(cpu::backend().device("cpu"), *state->program, step, {}));
    const auto& code = static_cast<const cpu::CpuCode&>(*state->code.back()->code);
    state->calls.push_back({code.first.entry, step.ports.data()});
  }

  return [state, width = std::ssize(x)] {
    const int64_t* frame = state->frame.data();
    static constexpr Cancellation kNever;
    for (const Call& call : state->calls) call.entry(frame, call.ports, 0, width, nullptr, &kNever);
  };
}

}  // namespace bench
