//! NCHW convolution. The matrix driver and the sliding window both read OIHW weights as they are, so these are only copied.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Epilogue, Tensors, assert_fits};
use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::{Convolution, IntoSink, Patches, Summation, kernel_for_packing};
use crate::isa::level;
use crate::kernel::layer::Rescaled;
use crate::kernel::product::Kernel;
use crate::kernel::window::{ByteSum, ByteWeights, Centred, Clamp, FloatSum, FloatWeights, Keep, Order, Sweep, slide};
use crate::scratch::Buffer;
use crate::tensor::Encoding;
use crate::threads::Threads;
use crate::view::Matrix;

pub struct Planar {
    kernel: &'static Kernel,
    input: Encoding,
    weights: Buffer,
    weight_type: DType,
    /// Whether calls without a residual take the sliding window.
    slides: bool,
}

impl Planar {
    pub fn new(shape: &Convolution, input: Encoding, weights: &[u8]) -> Result<Self> {
        let (summation, weight_type) =
            if input.dtype == DType::F32 { (Summation::Fused, DType::F32) } else { (Summation::Integer, DType::I8) };
        let mut copy = Buffer::for_streaming(weights.len())?;
        copy.copy_from_slice(weights);
        let kernel = kernel_for_packing(level(), summation, weight_type);
        Ok(Self { kernel, input, weights: copy, weight_type, slides: shape.as_sweep().is_some() })
    }

    /// The sliding window subtracts the zero point itself. Otherwise the driver is spared its corrections.
    pub fn zero(&self) -> i32 {
        if self.slides { 0 } else { self.input.zero_point + self.kernel.right.added_to(self.input.dtype) }
    }

    pub fn run(&self, shape: &Convolution, epilogue: &Epilogue, tensors: Tensors, threads: Threads) -> Result {
        let Tensors { input, residual, output } = tensors;
        if let (Some(sweep), None) = (shape.as_sweep(), residual) {
            return self.slide(&sweep, epilogue, input, output, threads);
        }
        let (sink, Encoding { dtype, zero_point, .. }) = (&epilogue.sink(residual, output), self.input);
        assert_fits(shape, dtype, input, sink);
        let weights = Matrix::new(&self.weights, self.weight_type, shape.weights());
        let epilogue = IntoSink::new(sink, shape.output(), shape.groups, dtype);
        let patches = Patches { shape, input, dtype, padding: zero_point as u8 };
        patches.convolve(self.kernel, &weights, self.zero() - zero_point, &epilogue, threads)
    }

    fn slide(&self, sweep: &Sweep, epilogue: &Epilogue, input: &[u8], output: &mut [u8], threads: Threads) -> Result {
        let taps = sweep.height.kernel * sweep.width.kernel;
        if self.input.dtype == DType::F32 {
            let weights = FloatWeights::PerChannel { weights: cast_slice(&self.weights), taps };
            let sum = FloatSum { weights, order: Order::Rows, bias: Some(epilogue.terms().biases) };
            return slide(
                threads,
                sweep,
                &sum,
                &Clamp(epilogue.stages().range),
                cast_slice(input),
                cast_slice_mut(output),
            );
        }
        let sum = ByteSum {
            source: Centred::new(self.input.dtype == DType::I8, self.input.zero_point as i16),
            weights: ByteWeights::PerChannel { weights: cast_slice(&self.weights), taps },
            narrow: Rescaled { terms: epilogue.terms(), rounding: epilogue.stages().rounding },
        };
        slide(threads, sweep, &sum, &Keep, input, output)
    }
}
