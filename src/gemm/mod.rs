//! The one driver of matrix products, and the sources and sinks that operations plug into it.
//!
//! A [`Product`] takes rows from a [`Left`] and panels from a [`Right`], sums them with a [`Kernel`]'s tiles, and hands the
//! sums to an [`Epilogue`]. Each sum runs along the whole depth in order on one thread, however the work is divided.

#[allow(dead_code)]
mod choice;
mod driver;
mod epilogue;
mod left;
#[allow(dead_code)]
mod packed;
mod patches;
mod plan;
mod right;

#[allow(unused_imports)]
pub use choice::{kernel_for_matrix, kernel_for_packing, kernel_for_weights};
pub use driver::Product;
pub use epilogue::{Accumulate, AcrossImages, Epilogue, OutputOffset, ScaleInts, ShiftToBytes, ShiftToInts};
pub use left::{Left, Mirrored};
#[allow(unused_imports)]
pub use packed::PackedRight;
pub use patches::{Convolution, Patches};
pub use plan::Size;

pub use crate::kernel::product::Summation;
