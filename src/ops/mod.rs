//! The safe Rust API: named parameters, and all validation.

#![deny(unsafe_code)]

pub mod arithmetic;
pub mod clipped_pool;
pub mod compare;
pub mod conv;
pub mod depthwise;
pub mod fully_connected;
pub mod gemm;
pub mod pad;
pub mod pool;
pub mod reduce;
pub mod resize;
pub mod window;
