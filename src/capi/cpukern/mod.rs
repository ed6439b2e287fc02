//! cpukern: exact, fast CPU inference kernels.
//!
//! Any thread may call any function at any time. Buffers need only their elements' alignment, and an empty one may be
//! null. Zero a parameter struct, then set its `struct_size` and the fields that you use. A function that takes no
//! `threads` may use the library's pool for large inputs.

#![allow(non_camel_case_types)]

pub mod between_layers;
pub mod conv;
pub mod convert;
pub mod dtype;
pub mod gemm;
pub mod gemm_info;
pub mod linear;
pub mod reduce;
pub mod runtime;
pub mod tensor;
pub mod threads;
pub mod weights;
