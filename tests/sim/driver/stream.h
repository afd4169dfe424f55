// Ordering work on streams, and capturing it in its place.
#pragma once

#include <functional>

#include "driver/objects.h"

namespace reprise::sim {

// Null and the two special handles name streams of the current context.
Stream& stream_of(CUstream handle);

// Queues `body`, which may be empty, behind the stream's work and `also_after`.
WorkId submit(Stream& stream, std::function<void()> body, WorkId also_after = 0);

// Queues an operation, or adds it to the graph being captured.
void issue(Stream& stream, const OperationPtr& operation);

// The work that a wait for the stream must see complete.
WorkId tail_of(Stream& stream);

// Fails, and invalidates the capture, if the stream is capturing.
void forbid_capture(Stream& stream);

// The same for a call that is unsafe during any capture that the thread's capture mode heeds.
void forbid_unsafe_call();

// The capture on a blocking stream that bars the use of this stream, if it is the legacy stream.
Capture* capture_blocking(const Stream& stream);

void capture_wait(Stream& stream, const Event& event);

}  // namespace reprise::sim
