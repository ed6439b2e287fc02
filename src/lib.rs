//! Exact, fast CPU inference kernels: a safe Rust API, and the C ABI on top of it.

mod error;
mod isa;
mod kernel;
mod numeric;
mod operand;
mod shape;

pub use error::{Error, ErrorKind, Result};
pub use isa::{Level, level};
pub use numeric::Saturation;
pub use operand::Operand;
pub use shape::Axis;
