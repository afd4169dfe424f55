// What a back end implements. Arguments were checked above it, so every back end refuses the same
// input. All methods report failure by throwing Error.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "alloc/pool.h"
#include "backends/cancellation.h"
#include "backends/program.h"

namespace reprise {

class Backend;

// Ordinary CUDA C++.
struct CudaSource {
  std::string text;
  // Expressions that name its kernel, and the constants that a launch sets.
  std::string name;
  std::vector<std::string> constants;
  std::vector<std::string> options;
};

// Turns source into code for one target, with or without such a device. Thread-safe, and immortal.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // Code for one target runs on any device whose compiler has the same one.
  virtual const std::string& target() const = 0;
  // Changes whenever the same source might compile to other code.
  virtual const std::string& version() const = 0;
  // For a compiler that has to load its libraries to learn its target: two with the same host have
  // the same target. Otherwise empty.
  virtual std::string host() const { return {}; }
  // For a file with no code from this host: the best other, of those that it has, whose code may
  // run in place of this compiler's. Empty if there is none.
  virtual std::string stand_in(absl::FunctionRef<bool(const std::string&)> /*has_host*/) {
    return {};
  }
  // A compiler may put off loading its libraries until it is given work. This does so now.
  virtual void load() {}

  // Compiles the result of signature_source().
  virtual Signature describe(const std::string& source, const KernelSource& kernel) = 0;
  // `step` is any step that runs the pipeline; it matters only if it is a reduction.
  virtual std::string generate(const Pipeline& pipeline, const Step& step) const = 0;
  virtual std::string compile(const std::string& source, bool fast_math) = 0;
  // Stands in for the three above: checks a foreign kernel's code against its parameters, and gives
  // its binary. Refuses code that it cannot read.
  virtual std::string compile_foreign(const ForeignSource& source) = 0;
  // Gives a line with the kernel's symbol, and then its code for compile_foreign().
  virtual std::string compile_cuda(const CudaSource& source) {
    fail(RP_ERROR_COMPILE, source.name, " is CUDA C++, so it needs a CUDA device");
  }
};

// A compiled pipeline or foreign kernel, loaded on a device until its last owner lets go.
class Code {
 public:
  virtual ~Code() = default;
  // Of a foreign kernel with that many params.
  virtual std::vector<Finding> findings(size_t count) const = 0;
  // Why a launch of this width takes its elements one at a time on the CPU, or null.
  virtual const char* why_scalar(int64_t /*width*/) const { return nullptr; }
};

// A program bound to its code on one device. Immutable and shared.
class Executable {
 public:
  virtual ~Executable() = default;
};

// A context's own device state for one executable, such as a graph. It may move between streams,
// and may be destroyed while its work is queued.
class RunState {
 public:
  virtual ~RunState() = default;
};

// What a run does to the contents of a buffer.
enum class Effect : uint8_t {
  kNone,
  kRead,
  kUpdate,     // It writes the buffer, and what it leaves depends on what was there.
  kOverwrite,  // It writes the buffer, whatever was there.
  kMake,       // The buffer is a new one, for a result.
  kScratch,    // It writes the buffer, and nobody reads what it leaves.
};

struct Use {
  Buffer* buffer;
  Effect effect;
  // Its memory comes from this stream's pool, which reuses it only in the stream's order.
  bool is_own;
};

struct Run {
  const std::shared_ptr<const Executable>& executable;
  // Where the back end keeps its state from run to run. Null for a direct call.
  std::unique_ptr<RunState>* state;
  // The back end may overwrite the cells that depend on counts. It does not keep the pointer.
  int64_t* frame;
  // Given only to a queue that defers work. It holds the executable, and the buffers that are not
  // its own, until the work is done.
  std::span<const Use> uses;
  // An output's range is among the program's exports.
  bool needs_exports;
};

struct Issued {
  // Null if the frame now holds the program's exports; otherwise they come later, by index.
  std::shared_ptr<LateSizes> exports;
  // It joined a graph of the caller's, which may run it at any time, and so keeps its scratch.
  bool is_captured = false;
};

// Hears of each step of a profiled run, as often as that runs.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  // For the device vendor's own profiler.
  virtual const char* label(uint32_t step) const = 0;
  // The device's work, in nanoseconds of std::chrono::steady_clock. The run's frame has the true
  // values of the step's cells.
  virtual void add(uint32_t step, int64_t begin, int64_t end) = 0;
};

// A point in a stream's work. Thread-safe.
class Event {
 public:
  virtual ~Event() = default;
  virtual void wait() const = 0;
  virtual bool is_done() const = 0;
  // Both are timed, done and of one device.
  virtual double seconds_since(const Event& start) const = 0;
  // Null unless it is a CUevent.
  virtual void* native() const { return nullptr; }
};

// The device side of a stream, used by one thread at a time. Its pool keeps it alive.
//
// A queue that defers work orders each run after the other streams' queued uses of its buffers. The
// error of a deferred run stays with what the run writes, and stops the runs that read that.
class Queue : public Allocator {
 public:
  virtual bool defers_work() const { return false; }
  virtual void* native() { return nullptr; }
  // Whether the native stream's work goes to a graph of the caller's, instead of running.
  virtual bool is_capturing() const { return false; }

  // Throws the run's fault, unless it defers work.
  virtual Issued run(const Run& run) = 0;
  // Runs the steps one after another and waits for them, or throws their fault. Afterwards `frame`
  // holds the true value of every cell, also of those that depend on counts.
  virtual void run_timed(const Run& /*run*/, StepObserver& /*observer*/) {
    fail(RP_ERROR_UNAVAILABLE, "this device cannot be profiled");
  }

  // These two take the whole buffer, and are complete when they return. The first throws the
  // buffer's error, and the second is for a new buffer.
  virtual void read(void* host, Buffer& buffer) = 0;
  virtual void write(Buffer& buffer, const void* host) = 0;

  virtual std::unique_ptr<Event> record_event(bool is_timed) = 0;
  // The event may be of any device.
  virtual void follow(const Event& event) = 0;

  // Counts the runs that it has deferred, from 1.
  virtual uint64_t position() const { return 1; }
  // Waits for all its work. Throws the first error that nobody has been told of, among the runs
  // from position `since` on, and leaves the queue usable. kAllRuns takes in launches of captured
  // ones.
  static constexpr uint64_t kAllRuns = 0;
  virtual void wait(uint64_t since) = 0;
  // Waits, and lets go of everything. Only deallocate() is called afterwards.
  virtual void close() noexcept = 0;

  // Of the call in progress. It is current during calls on a queue that defers work.
  Cancellation cancellation;
  // A run is being issued, so any other use of the stream comes from one of its functions.
  bool is_running = false;
};

// Thread-safe, and immortal.
class Device {
 public:
  virtual ~Device() = default;

  virtual const std::string& name() const = 0;
  virtual Backend& backend() const = 0;
  virtual int64_t memory_bytes() const = 0;
  virtual bool uses_host_memory() const { return false; }
  // Loads the compiler on first use.
  virtual Compiler& compiler() = 0;

  virtual std::shared_ptr<const Code> load(const std::string& binary) = 0;
  // `code` has an entry for each step, which is null for one that is built in.
  virtual std::shared_ptr<const Executable> prepare(
      std::shared_ptr<const Program> program, std::vector<std::shared_ptr<const Code>> code) = 0;
  // The functions of calls that need no registering. Their platform is not read.
  virtual std::span<const rp_call_definition> built_in_calls() const = 0;
  virtual std::shared_ptr<Queue> open_queue(const rp_stream_options& options) = 0;

  // Throws unless kernels can reach this memory of the caller's. Never called with 0 bytes.
  virtual void check_memory(const void* data, int64_t bytes) = 0;

  // For a device that defers work, as rp_buffer_wait and rp_buffer_order.
  virtual void wait_for(Buffer& /*buffer*/) {}
  virtual void order(Buffer& /*buffer*/, void* /*after*/, void* /*native*/) {}
  // The caller is about to get the buffer's address. Throws its error, if that is known already.
  virtual void expose(Buffer& /*buffer*/) {}
  // A new buffer with a range of one that no queued work uses. It does not wait for the copy.
  virtual BufferRef duplicate(Buffer& /*buffer*/, int64_t /*offset*/, int64_t /*width*/) {
    fail(RP_ERROR_INTERNAL, "this device does not defer work");
  }
};

// One kind of device. Planning and dry runs use it, so only device() and compiler() may load a
// library or need hardware. Thread-safe, and immortal.
class Backend {
 public:
  virtual ~Backend() = default;

  // Whether a device name, such as "cpu", or a compiler target is one of this back end's.
  virtual bool owns_device(const std::string& name) const = 0;
  virtual bool owns_target(const std::string& target) const = 0;
  virtual Device& device(const std::string& name) = 0;
  virtual Compiler& compiler(const std::string& target) = 0;

  // `step` has its op, traits and args.
  virtual bool needs_workspace(const Step& step) const { return step.traits.needs_workspace; }
  // Enough for any run whose cells are at most those of `frame`. Must not allocate. Widths are at
  // most limits::kBufferBytes, and a bound may be negative.
  virtual int64_t workspace_bytes(const Step& step, const int64_t* frame) const = 0;

  // Whether a pipeline can produce this reduction's input without a buffer.
  virtual bool fuses_reduction(bool in_blocks) const = 0;
  // See ScratchPolicy::blocks_for_overlap.
  virtual size_t blocks_for_overlap() const = 0;

  // Whether memory that a call returns can stand for a temporary. Otherwise it is always copied.
  virtual bool adopts_memory() const { return false; }

  // Whether a call costs more when its addresses differ from those of earlier runs.
  virtual bool captures_calls() const { return false; }
  // For each step, why the host has to wait for the device before it, or null. It may be empty.
  virtual std::vector<const char*> host_waits(const Program& /*program*/) const { return {}; }

  // Waits for its devices' queued work, and lets go of the buffers that finished work still holds.
  virtual void release_finished() {}
};

// The name is checked for its form only.
Backend& backend_for_device(const std::string& name);
Backend& backend_for_target(const std::string& target);

// Totals for the process, as in rp_stats.
struct GraphCounts {
  std::atomic<uint64_t> captures{0};
  std::atomic<uint64_t> instantiations{0};
};
inline constinit GraphCounts graph_counts;

// Gives back all memory that no buffer or call in progress needs.
void release_idle_memory();

inline Device* from_handle(rp_device* handle) { return reinterpret_cast<Device*>(handle); }
inline rp_device* to_handle(Device* device) { return reinterpret_cast<rp_device*>(device); }

}  // namespace reprise
