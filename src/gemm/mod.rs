//! The one driver of matrix products, and the sources and sinks that operations plug into it.
//!
//! A [`Product`] takes rows from a [`Left`] and panels from a [`Right`], sums them with a [`Kernel`]'s tiles, and hands the
//! sums to an [`Epilogue`]. Each sum runs along the whole depth in order on one thread, however the work is divided.

mod choice;
mod direct;
mod driver;
mod epilogue;
mod left;
mod packed;
mod pass;
mod patches;
mod plan;
mod right;
mod stored;
mod swept;
mod winograd;

pub use choice::{Shortlist, kernel_for_packing, kernels};
pub use direct::{Direct, RightOperand};
pub use driver::{Corrections, Product};
pub use epilogue::{
    Accumulate, AcrossImages, Epilogue, IntoSink, OutputOffset, ScaleFloats, ScaleInts, Scaling, ShiftToBytes,
    ShiftToInts,
};
pub use left::{Copied, Left, Mirrored};
pub use packed::PackedRight;
pub use patches::{Convolution, Patches};
pub use plan::{Cut, Size};
pub use right::{MOST_NEAR_BYTES, Right, RightMatrix};
pub use stored::{StoredInt4, StoredInt8};
pub use winograd::{Filters, PackedFilters, Winograd, winograd_is_faster, winograd_nanos};

pub use crate::kernel::product::Summation;
