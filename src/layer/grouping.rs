//! How the groups of an NHWC convolution are arranged so that narrow ones fill the tiles.

use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::gemm::Convolution;
use crate::kernel::layer::{LayerKernel, VECTORS_ABREAST};
use crate::scratch::Buffer;
use crate::shape::Axis;

/// A deeper layer's tiles are long enough as they are, and copies of its weights would be large.
const MOST_REPEATED_CHANNELS: usize = 128;

/// Three steps, in order. Each does nothing if its count is 1.
#[derive(Clone, Copy)]
pub struct Grouping {
    /// So many pixels of a pointwise layer become the groups of one, each with a copy of the weights.
    pub repeated: usize,
    /// So many groups become one, with zeros between their channels. Floats cannot: a NaN times zero would cross over.
    merged: usize,
    /// So many groups share a tile.
    pub abreast: usize,
}

impl Grouping {
    pub fn new(shape: &Convolution, kernel: &LayerKernel, input: DType) -> Self {
        let Convolution { groups, input_channels: inputs, output_channels: outputs, .. } = *shape;
        let (lanes, tile) = (kernel.lanes, kernel.lanes * VECTORS_ABREAST);
        let divides = |count: usize, whole: usize| whole.is_multiple_of(count);
        if input == DType::F32 {
            let fits = kernel.has_tiles_abreast()
                && inputs == outputs
                && divides(outputs, lanes)
                && divides(tile / outputs, groups);
            return Self { repeated: 1, merged: 1, abreast: if fits { tile / outputs } else { 1 } };
        }
        let repeats = kernel.has_tiles_abreast()
            && groups == 1
            && is_pointwise(shape)
            && inputs <= MOST_REPEATED_CHANNELS
            && outputs == lanes
            && divides(4, inputs)
            && divides(VECTORS_ABREAST, shape.pixels());
        let repeated = if repeats { VECTORS_ABREAST } else { 1 };
        let merged = (2..=lanes / outputs).rfind(|&count| divides(count, groups)).unwrap_or(1);
        let fits = kernel.has_tiles_abreast()
            && merged * outputs == lanes
            && divides(4, merged * inputs)
            && divides(VECTORS_ABREAST, repeated * groups / merged);
        Self { repeated, merged, abreast: if fits { VECTORS_ABREAST } else { 1 } }
    }

    /// The shape after the first two steps. If each pixel is its own window, the batch is one line, to be cut anywhere.
    #[inline]
    pub fn shape(&self, shape: &Convolution) -> Convolution {
        let shape = Convolution {
            groups: shape.groups * self.repeated / self.merged,
            input_channels: shape.input_channels * self.merged,
            output_channels: shape.output_channels * self.merged,
            ..*shape
        };
        if !is_pointwise(&shape) {
            return shape;
        }
        let pixels = shape.images * shape.pixels() / self.repeated;
        Convolution {
            images: 1,
            y: Axis::new(1, 1),
            x: Axis::new(pixels, 1),
            output_height: 1,
            output_width: pixels,
            ..shape
        }
    }

    /// The OIHW bytes for that shape, unless they are the layer's own.
    pub fn weights(&self, shape: &Convolution, weights: &[u8]) -> Result<Option<Buffer>> {
        let (length, growth) = (shape.input_channels * shape.taps(), self.repeated * self.merged);
        if growth == 1 {
            return Ok(None);
        }
        let mut grown = Buffer::zeroed(weights.len().checked_mul(growth).ok_or(Error::OUT_OF_MEMORY)?)?;
        let filters = grown.chunks_exact_mut(self.merged * length).zip(weights.chunks_exact(length).cycle());
        for (index, (target, filter)) in filters.enumerate() {
            target[index / shape.output_channels % self.merged * length..][..length].copy_from_slice(filter);
        }
        Ok(Some(grown))
    }
}

#[inline]
fn is_pointwise(shape: &Convolution) -> bool {
    [shape.y, shape.x].into_iter().all(|axis| axis == Axis { dilation: axis.dilation, ..Axis::new(axis.input, 1) })
}
