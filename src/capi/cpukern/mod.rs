//! cpukern: exact, fast CPU inference kernels.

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
