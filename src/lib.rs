//! Exact, fast CPU inference kernels: a safe Rust API, and the C ABI on top of it.

mod capi;
mod dtype;
mod environment;
mod error;
mod gemm;
mod isa;
mod kernel;
mod layer;
mod numeric;
mod operand;
pub mod ops;
mod scratch;
mod shape;
mod span;
mod tensor;
mod threads;
mod verbose;
mod view;

pub use dtype::DType;
pub use error::{Error, ErrorKind, Result};
pub use isa::{Level, level};
pub use numeric::{Arithmetic, Reduction, Saturation};
pub use operand::{Bytes, Operand};
pub use shape::Axis;
pub use span::{Span, SpanMut};
pub use threads::{MAX_THREADS, ParallelFor, Threads, num_threads, set_num_threads};
