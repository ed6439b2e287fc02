//! Exact, fast CPU inference kernels: a safe Rust API, and the C ABI on top of it.

mod error;

pub use error::{Error, ErrorKind, Result};
