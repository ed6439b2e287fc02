//! The safe Rust API: named parameters, and all validation.

#![deny(unsafe_code)]

pub mod arithmetic;
pub mod compare;
pub mod conv;
pub mod fully_connected;
pub mod pad;
pub mod reduce;
pub mod resize;
