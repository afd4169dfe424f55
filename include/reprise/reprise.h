/* Reprise: record device operations once, replay them at any width. This is the whole C API.
 *
 * Conventions
 * - A call that can fail returns an rp_status, and rp_last_error() then says why. A failed call
 *   sets the handles it would have returned to NULL.
 * - A handle that a call returns is the caller's to release or destroy. Handles may be released in
 *   any order and on any thread, and releasing NULL does nothing. Strings and arrays passed in are
 *   not kept.
 * - A stream or a context is used by one thread at a time. Devices, kernels, recordings, events and
 *   buffers may be shared freely. Calls that use a buffer take effect in the order in which they
 *   were made, whatever their streams; a call that writes it must not overlap another that uses it.
 * - An options or info struct starts with its size and only grows. Initialise it with RP_INIT,
 *   which also selects the defaults. A NULL options pointer means the defaults.
 * - Widths and offsets count elements. Ops and arguments are numbered from 0 in messages.
 */
#ifndef REPRISE_REPRISE_H_
#define REPRISE_REPRISE_H_

#include <reprise/base.h>
#include <reprise/buffer.h>
#include <reprise/cache.h>
#include <reprise/call.h>
#include <reprise/control.h>
#include <reprise/elements.h>
#include <reprise/file.h>
#include <reprise/foreign.h>
#include <reprise/launch.h>
#include <reprise/numbers.h>
#include <reprise/ops.h>
#include <reprise/profile.h>
#include <reprise/recording.h>
#include <reprise/shapes.h>
#include <reprise/stream.h>
#include <reprise/system.h>

#endif /* REPRISE_REPRISE_H_ */
