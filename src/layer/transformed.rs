//! 3 x 3 convolution by Winograd's method, in either layout.

use super::assert_fits;
use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::{
    Convolution, Filters, IntoSink, PackedFilters, Summation, Winograd, kernel_for_packing, winograd_nanos,
};
use crate::isa::level;
use crate::kernel::layer::Sink;
use crate::tensor::{Encoding, TensorLayout};
use crate::threads::Threads;

pub struct Transformed {
    layout: TensorLayout,
    input: Encoding,
    filters: PackedFilters,
}

impl Transformed {
    pub fn is_faster(shape: &Convolution, layout: TensorLayout, input: DType) -> bool {
        let direct = match input {
            DType::F32 => kernel_for_packing(level(), Summation::Fused, DType::F32),
            _ => kernel_for_packing(level(), Summation::Integer, DType::I8),
        };
        // In NHWC the direct route packs nothing, skips the padding and leaves the cache to the network's tensors, so it
        // beats the matrix driver's estimate. The shares were measured on ResNets.
        let share = match (layout, input) {
            (TensorLayout::Nchw, _) => 1.0,
            (_, DType::F32) => 0.8,
            _ => 0.65,
        };
        winograd_nanos(shape, input).is_some_and(|nanos| (nanos as f32) < share * shape.size().nanos(direct) as f32)
    }

    pub fn new(shape: &Convolution, layout: TensorLayout, input: Encoding, weights: &[u8]) -> Result<Self> {
        Ok(Self { layout, input, filters: PackedFilters::new(shape, input.dtype, weights)? })
    }

    pub fn run(&self, shape: &Convolution, input: &[u8], sink: &Sink, threads: Threads) -> Result {
        let (Encoding { dtype, zero_point, .. }, channels_last) = (self.input, self.layout == TensorLayout::Nhwc);
        assert_fits(shape, dtype, input, sink);
        let epilogue = &match channels_last {
            true => IntoSink::channels_last(sink, shape.images, shape.pixels(), shape.output_channels, dtype),
            false => IntoSink::new(sink, shape.planes(), 1, dtype),
        };
        let filters = Filters::Packed(&self.filters);
        Winograd { shape, input, dtype, channels_last, zero_point, filters, epilogue }.run(threads)
    }
}
