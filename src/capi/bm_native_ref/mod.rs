//! The bm_native_ref interface of libcpukern, whose results are those of the original library, bit for bit.
//!
//! Tensors are dense NCHW, flags mean "non-zero" unless a value is named, and integer sums wrap at 32 bits. A refused call
//! writes nothing, and `cpukern_last_error` says why; a function with no status to return also prints that to `stderr`.

mod arithmetic;
mod compare;
mod conv;
mod fully_connected;
mod pad;
mod resize;
