//! The safe Rust API: named parameters, and all validation.

#![deny(unsafe_code)]

pub mod arithmetic;
pub mod cast;
pub mod clipped_pool;
pub mod compare;
pub mod conv;
pub mod depthwise;
mod elements;
pub mod fully_connected;
pub mod gemm;
pub mod layers;
pub mod pad;
pub mod pool;
pub mod reduce;
pub mod resize;
pub(crate) mod stored_gemm;
pub mod transpose;
pub mod weights;
pub mod window;
