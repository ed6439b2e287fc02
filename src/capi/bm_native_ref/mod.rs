//! The bm_native_ref interface of libcpukern, whose results are those of the original library, bit for bit.
//!
//! Tensors are dense NCHW, flags mean "non-zero" unless a value is named, and integer sums wrap at 32 bits. A refused call
//! writes nothing, and `cpukern_last_error`, in `cpukern.h`, says why; a function with no status to return also prints
//! that to `stderr`.

mod arithmetic;
mod clipped_pool;
mod compare;
mod conv;
mod depthwise;
mod fully_connected;
mod pad;
mod pool;
mod resize;
mod window;
