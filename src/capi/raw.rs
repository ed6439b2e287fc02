//! The integers that stand for C's enums and `bool` in an export's signature, since C may pass any value.
//!
//! For an enum, add `pub type NAME = std::ffi::c_uint;` under the name that the header shows: see `build.rs`.

#![allow(non_camel_case_types)]

pub type bool = u8;
pub type cpukern_dtype = std::ffi::c_uint;
pub type cpukern_layout = std::ffi::c_uint;
pub type cpukern_reduce_op = std::ffi::c_uint;
pub type cpukern_gemm_method = std::ffi::c_uint;
pub type KERNEL_CBLAS_LAYOUT = std::ffi::c_uint;
pub type KERNEL_CBLAS_OFFSET = std::ffi::c_uint;
pub type KERNEL_CBLAS_TRANSPOSE = std::ffi::c_uint;
