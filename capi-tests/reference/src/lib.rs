//! The plainest possible loops, one module to a topic. They share no code with the library.
//!
//! The `ref_*` functions reach the C suites through a generated `reference.h`. They trust their arguments.

pub mod bm_helpers;
pub mod bm_layers;
pub mod bm_windows;
pub mod cblas;
pub mod common;
pub mod gemm;
pub mod layers;
pub mod linear;
pub mod reduce;
pub mod weights;
