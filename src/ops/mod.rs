//! The safe Rust API: named parameters, and all validation.

#![deny(unsafe_code)]

pub mod arithmetic;
pub mod compare;
pub mod pad;
pub mod resize;
