//! Prepared layers, and the operations that lie between them in a network.
//!
//! Tensors are dense. `run` takes them as slices of their own element types, and checks those against the encodings.

mod conv;
mod convert;
mod linear;
mod pool;

pub use conv::{ConvLayer, ConvParams, ConvWeights};
pub use convert::ConvertTensor;
pub use linear::{Int4Weights, LinearLayer, LinearParams, LinearWeights};
pub use pool::{GlobalAveragePool, MaxPool};

use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::shape::elements;
pub use crate::tensor::{Encoding, TensorElement, TensorLayout, Window};
use crate::threads::Threads;

/// The element type and the number of elements that a buffer must have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub dtype: DType,
    pub elements: usize,
}

impl Extent {
    /// Messages call the tensor `name`.
    #[inline]
    fn of<const N: usize>(name: &str, dtype: DType, dimensions: [usize; N]) -> Result<Self> {
        let elements = elements(name, &dimensions)?;
        let fits = elements <= isize::MAX as usize / dtype.size();
        fits.then_some(Self { dtype, elements })
            .ok_or_else(|| invalid!("the size of {name}, {dimensions:?}, overflows"))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.elements * self.dtype.size()
    }

    #[inline]
    fn check<T: TensorElement>(&self, name: &str, buffer: &[T]) -> Result {
        let Self { dtype, elements } = *self;
        ensure!(
            T::DTYPE == dtype && buffer.len() == elements,
            "{name} has {} elements of {}; it must have {elements} of {dtype}",
            buffer.len(),
            T::DTYPE
        );
        Ok(())
    }
}

/// An operation with one input and one output, whose element types are chosen at run time.
pub(crate) trait TensorOperation {
    /// Checks the parameters, and describes the input and the output.
    fn extents(&self) -> Result<[Extent; 2]>;

    /// The buffers are as `extents` says, aligned for their elements, and not empty.
    fn run_checked(&self, input: &[u8], output: &mut [u8], threads: Threads) -> Result;

    #[inline]
    fn run_typed<I: TensorElement, O: TensorElement>(&self, input: &[I], output: &mut [O], threads: Threads) -> Result {
        let [input_extent, output_extent] = self.extents()?;
        input_extent.check("input", input)?;
        output_extent.check("output", output)?;
        if output.is_empty() {
            return Ok(());
        }
        self.run_checked(bytemuck::cast_slice(input), bytemuck::cast_slice_mut(output), threads)
    }
}

/// Refuses an operation that would mix floats and bytes.
#[inline]
fn check_same_kind(input: Encoding, name: &str, other: Encoding) -> Result {
    let (input, other) = (input.dtype, other.dtype);
    ensure!(input.size() == other.size(), "{name}.type is {other}, but input.type is {input}; only both can be f32");
    Ok(())
}
