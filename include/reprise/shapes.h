/* Shapes and strides. See docs/shapes.md.
 *
 * A buffer has up to RP_MAX_RANK axes, each with an extent and a stride, in elements. Its width is
 * the product of the extents. The buffers that buffer.h creates and wraps have one axis.
 *
 * A buffer is *contiguous* if it was made or wrapped with its elements in C order and no gaps, or
 * is a view that keeps that so at every size, as noted below. Any op takes any buffer. Those that
 * know no axes see the elements in C order. */
#ifndef REPRISE_SHAPES_H_
#define REPRISE_SHAPES_H_

#include <reprise/buffer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stands for a buffer in a dry run. It points at `shape`, which must outlive it. */
RP_API rp_value rp_value_shape(const rp_shape* shape);

/* As rp_buffer_create. The buffer is contiguous. */
RP_API rp_status rp_buffer_create_shaped(rp_stream* stream, rp_type type, const rp_size* extents,
                                         int32_t rank, rp_buffer** buffer);

/* As rp_buffer_wrap. `data` is the element at index 0 of every axis. NULL `strides` means C order;
 * they may be negative or 0. A buffer whose elements may share memory is read-only. */
RP_API rp_status rp_buffer_wrap_strided(rp_device* device, rp_type type, void* data,
                                        const rp_shape* shape, const int64_t* strides,
                                        const rp_wrap_options* options, rp_buffer** buffer);

/* -1 and false for NULL. */
RP_API int32_t rp_buffer_rank(const rp_buffer* buffer);
RP_API bool rp_buffer_is_contiguous(const rp_buffer* buffer);

/* These two write a size for each axis, and wait as rp_buffer_width does. A recording that takes
 * the strides of an input, or of a view of one, replays only on a contiguous input. */
RP_API rp_status rp_buffer_shape(rp_stream* stream, rp_buffer* buffer, rp_size* extents);
RP_API rp_status rp_buffer_strides(rp_stream* stream, rp_buffer* buffer, rp_size* strides);

/* The same elements in C order, with a new shape. One extent may be the constant -1, for what is
 * left. The result is a view of a contiguous buffer, and a copy of any other. */
RP_API rp_status rp_buffer_reshape(rp_stream* stream, rp_buffer* buffer, const rp_size* extents,
                                   int32_t rank, rp_buffer** result);

/* The rest make views. An axis counts from 0, or from the end if it is negative. An index is not
 * negative. */

/* Along `axis`, the `count` elements at start, start + step and so on. `step` is not 0, and `start`
 * may be anything if `count` is 0. Stays contiguous if `axis` is 0 and `step` is the constant 1. */
RP_API rp_status rp_buffer_slice(rp_stream* stream, rp_buffer* buffer, int32_t axis, rp_size start,
                                 rp_size count, rp_size step, rp_buffer** view);

/* Fixes the index along `axis`, which the view lacks. Stays contiguous if `axis` is 0. */
RP_API rp_status rp_buffer_select(rp_stream* stream, rp_buffer* buffer, int32_t axis, rp_size index,
                                  rp_buffer** view);

/* The view's axis `axis` is new, and has extent 1. Stays contiguous. */
RP_API rp_status rp_buffer_add_axis(rp_stream* stream, rp_buffer* buffer, int32_t axis,
                                    rp_buffer** view);

/* Axis k of the view is axis `axes[k]` of the buffer, and each is named once. Stays contiguous only
 * if no axis moves. */
RP_API rp_status rp_buffer_permute(rp_stream* stream, rp_buffer* buffer, const int32_t* axes,
                                   int32_t rank, rp_buffer** view);

/* Element (i, j, ...) of the view is element `offset + i * strides[0] + j * strides[1] + ...` of
 * the buffer in C order, which must exist. It is a view of a copy unless the buffer is contiguous.
 * If its elements may share memory, as with a stride of 0, writing it is refused. */
RP_API rp_status rp_buffer_as_strided(rp_stream* stream, rp_buffer* buffer, const rp_size* extents,
                                      const rp_size* strides, int32_t rank, rp_size offset,
                                      rp_buffer** view);

#ifdef __cplusplus
}
#endif

#endif /* REPRISE_SHAPES_H_ */
