//! The loops that do the arithmetic, each written once for all instruction sets.

// Removed once the operations that use these have landed.
#![allow(dead_code)]

pub mod convert;
pub mod elementwise;
pub mod saturator;
pub mod transpose;
