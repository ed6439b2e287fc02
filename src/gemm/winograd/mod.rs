//! 3 x 3 convolution at stride 1 with a quarter of the multiplications, for f32 and, exactly, for bytes.
//!
//! A task transforms the inputs of a block of tiles once. Then, for a few filters and channels at a time, it transforms the
//! weights, which stay in the second-level cache, and runs the 36 products on the usual tiles. Transformed weights are four
//! to eight times as large, so making them again is faster than fetching them from memory. With AVX-512, float
//! weights are mostly transformed in registers instead.

mod channels_first;
mod filters;
mod plan;
mod task;

pub use filters::{Filters, PackedFilters};

use super::{Convolution, Epilogue};
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::winograd::{Floats, Integers};
use crate::threads::Threads;
use plan::Plan;

pub use plan::{winograd_is_faster, winograd_nanos};

/// `(input - zero_point) * filters`, for a shape that [`winograd_is_faster`] accepts. Each image is one product.
pub struct Winograd<'a> {
    pub shape: &'a Convolution,
    /// The whole tensor.
    pub input: &'a [u8],
    /// f32, u8 or i8.
    pub dtype: DType,
    /// With NHWC the epilogue's rows are pixels and its columns filters; with NCHW it is the other way round.
    pub channels_last: bool,
    /// Also the value of the padding; for bytes only.
    pub zero_point: i32,
    pub filters: Filters<'a>,
    pub epilogue: &'a dyn Epilogue,
}

impl Winograd<'_> {
    pub fn run(&self, threads: Threads) -> Result {
        let shape = self.shape;
        assert!(
            self.input.len() == shape.images * shape.input_channels * shape.y.input * shape.x.input * self.dtype.size()
        );
        let mut plan = Plan::new(shape, self.dtype).expect("the shape does not suit Winograd");
        let workers = threads.workers_for(plan.nanos());
        plan.share_among(workers);
        let sizes = task::scratch_bytes(self, &plan);
        threads.for_each(workers, plan.tasks(), sizes.iter().sum(), |index, scratch| match self.dtype {
            DType::F32 => task::run::<Floats>(self, &plan, index, &sizes, scratch),
            _ => task::run::<Integers>(self, &plan, index, &sizes, scratch),
        })
    }
}
