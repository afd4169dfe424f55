// What the driver's handles stand for.
#pragma once

#include <cuda.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <variant>
#include <vector>

#include "ptx/executor.h"

namespace reprise::sim {

struct Context;

// Names a queued piece of work. Zero, like any finished piece, is complete.
using WorkId = uint64_t;

struct Module {
  Context* context;
  Program program;
  std::map<std::string, CUfunction> kernels;
  bool is_unloaded = false;
};

struct Kernel {
  std::shared_ptr<Module> module;
  const Function* function;
  uint32_t max_dynamic_shared_bytes;
  Dim3 cluster;  // Zeros if none is set.
  bool allows_large_clusters = false;
};

// Those that have been set.
using LaunchAttributes = std::map<CUlaunchAttributeID, CUlaunchAttributeValue>;

struct Launch {
  std::shared_ptr<const Module> module;
  Grid grid;
  Dim3 cluster;  // The grid is a multiple of it.
  CUfunction function;
  bool has_packed_arguments;  // They were given as `extra`.
  LaunchAttributes attributes;
};

struct Copy {
  uint64_t to;
  uint64_t from;
  uint64_t bytes;
  // Only a graph's copies keep the address of pageable memory. It cannot be checked.
  bool is_to_pageable = false;
  bool is_from_pageable = false;
  std::vector<std::byte> staged;  // The source, if it was read when the copy was made.
};

struct Fill {
  uint64_t to;
  uint32_t value;
  uint32_t element_size;
  uint64_t count;
};

// Its graph has the bodies.
struct Conditional {
  CUgraphConditionalHandle handle;
  CUgraphConditionalNodeType type;
  uint32_t body_count;
  const Context* context;
};

// Immutable once made, so that queued work keeps the values that it was given.
using Operation = std::variant<std::monostate, Launch, Copy, Fill, Conditional>;
using OperationPtr = std::shared_ptr<const Operation>;

using NodeList = std::vector<uint32_t>;

// Alive while the caller has references to it, or anything but its handle table points to it.
struct UserObject {
  void* data;
  CUhostFn destroy;
  uint64_t caller_references;
};

// How many references a graph, an exec or a launch has to each object.
using UserReferences = std::map<std::shared_ptr<UserObject>, uint64_t>;

// Of the device-updatable nodes.
using DeviceHandles = std::map<uint32_t, CUgraphDeviceNode>;

// What a conditional handle stands for.
struct Condition {
  const Context* context;
  std::optional<uint32_t> default_value;
  bool has_node = false;
};

// Oldest first.
using Conditions = std::map<CUgraphConditionalHandle, Condition>;

struct Capture;
struct Exec;

struct Graph {
  Context* context;            // Whose reset destroys it.
  Capture* capture = nullptr;  // That is building it.
  std::vector<OperationPtr> operations;
  std::vector<NodeList> dependencies;
  std::vector<CUgraphNode> handles;
  std::vector<CUgraphNode> cloned_from;  // By node.
  DeviceHandles device_handles;
  std::weak_ptr<const Exec> last_exec;
  UserReferences user_objects;
  Conditions conditions;
  std::map<uint32_t, std::vector<CUgraph>> bodies;  // Of the conditional nodes.

  // Only a body has these.
  Graph* parent = nullptr;
  Context* body_context = nullptr;  // That of its conditional node.
  bool is_spoiled = false;          // By a capture into it that was invalidated.
};

struct Node {
  Graph* graph;
  uint32_t index;
  // What cuGraphKernelNodeGetParams last pointed to.
  OperationPtr lent_from;
  std::vector<void*> lent;
  size_t lent_size = 0;
};

class DeviceNodes;
class Topology;

// Its nodes, with those of the bodies, go by their numbers in the topology.
struct Exec {
  Context* context;
  std::map<CUgraphNode, uint32_t> numbers;  // Of the nodes that it was instantiated from.
  std::shared_ptr<const Topology> topology;
  std::vector<OperationPtr> originals;  // What updates are judged against.
  std::vector<OperationPtr> operations;
  std::vector<bool> is_disabled;
  Conditions conditions;
  UserReferences user_objects;
  std::shared_ptr<DeviceNodes> device_nodes;  // Null if no node is device-updatable.
  WorkId last_launch = 0;
};

struct Stream;

// A place in a capture: the nodes that come just before it, and the ids of the streams that lead
// to it.
struct CapturePoint {
  NodeList nodes;
  std::set<uint64_t> streams;
};

struct Capture {
  Stream* origin;
  CUstreamCaptureMode mode;
  CUgraph graph;                 // Null once the capture has ended or been invalidated.
  std::vector<Stream*> streams;  // Empty once it has ended.
  CapturePoint dropped;  // What the caller took out of dependency sets, and so need not join.
  std::thread::id thread = std::this_thread::get_id();
  uint64_t id = ++last_id;

  static inline uint64_t last_id = 0;
};

// The arrays that one call of cuStreamGetCaptureInfo pointed to.
struct LentDependencies {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> edge_data;
};

struct Stream {
  Context* context = nullptr;
  unsigned flags = CU_STREAM_DEFAULT;
  WorkId tail = 0;
  std::shared_ptr<Capture> capture;
  CapturePoint captured;
  std::vector<LentDependencies> lent;  // All but the last hold poison.
  uint64_t id = ++last_id;

  static inline uint64_t last_id = 0;
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  Context* context;
  unsigned flags;
  WorkId work = 0;
  std::shared_ptr<Time> time;  // Null until the event is recorded.
  std::shared_ptr<Capture> capture;
  CapturePoint captured;
};

struct Context {
  int device = 0;
  uint64_t references = 0;
  uint64_t id = 0;  // Zero while inactive: before a retain, and from a reset until the next.
  CUresult sticky_error = CUDA_SUCCESS;
  Stream legacy_stream;
  std::map<std::thread::id, Stream> per_thread_streams;
  // The last work of each blocking stream, by id, that the legacy stream has yet to wait for.
  std::map<uint64_t, WorkId> blocking_tails;
};

}  // namespace reprise::sim
