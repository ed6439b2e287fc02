//! The weights of an NHWC convolution as panels, in the order of a window: kernel row, kernel column, channel.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::error::{Error, Result};
use crate::gemm::Convolution;
use crate::kernel::layer::LayerKernel;
use crate::kernel::product::Format;
use crate::scratch::Buffer;

/// Tiles sum the whole depth at once. Narrower panels keep a deep layer's within the second-level cache.
const LARGEST_PANEL_BYTES: usize = 640 << 10;

pub struct PanelWeights {
    panels: Buffer,
    /// Steps in a kernel row, of which zeros fill up the last.
    steps: usize,
    /// Vectors of output channels in a group, and in each of its panels but the last.
    pub vectors: usize,
    pub panel_vectors: usize,
    /// Bytes that go with each vector.
    pub vector_bytes: usize,
}

impl PanelWeights {
    /// `weights` are OIHW: floats if the tiles read floats, and otherwise bytes.
    pub fn new(shape: &Convolution, kernel: &LayerKernel, input: Format, weights: &[u8]) -> Result<Self> {
        let steps = (shape.x.kernel * shape.input_channels).div_ceil(if input == Format::F32 { 1 } else { 4 });
        let (vectors, vector_bytes) =
            (shape.output_channels.div_ceil(kernel.lanes), 4 * kernel.lanes * steps * shape.y.kernel);
        let widest = if kernel.widest * vector_bytes <= LARGEST_PANEL_BYTES { kernel.widest } else { 2 };
        let bytes = (shape.groups * vectors).checked_mul(vector_bytes).ok_or(Error::OUT_OF_MEMORY)?;
        let panel_vectors = vectors.div_ceil(vectors.div_ceil(widest));
        let mut packed = Self { panels: Buffer::for_streaming(bytes)?, steps, vectors, panel_vectors, vector_bytes };
        match input {
            Format::F32 => packed.fill::<u32>(shape, kernel.lanes, [0, 1, 2, 3], cast_slice(weights)),
            // Widening takes the even bytes of a lane first.
            Format::I16 => packed.fill::<u8>(shape, kernel.lanes, [0, 2, 1, 3], weights),
            _ => packed.fill::<u8>(shape, kernel.lanes, [0, 1, 2, 3], weights),
        }
        Ok(packed)
    }

    /// All that follows the start of a panel, which is given by its first vector.
    #[inline]
    pub fn from(&self, group: usize, vector: usize) -> &[u8] {
        &self.panels[(group * self.vectors + vector) * self.vector_bytes..]
    }

    fn fill<T: Pod>(&mut self, shape: &Convolution, lanes: usize, order: [usize; 4], weights: &[T]) {
        let (group, channels, taps) = (4 / size_of::<T>(), shape.input_channels, shape.taps());
        let (panel_channels, vector_elements) = (self.panel_vectors * lanes, self.vector_bytes / size_of::<T>());
        let groups = cast_slice_mut::<_, T>(&mut self.panels).chunks_exact_mut(self.vectors * vector_elements);
        for (panels, filters) in groups.zip(weights.chunks_exact(shape.output_channels * channels * taps)) {
            let panels = panels.chunks_mut(self.panel_vectors * vector_elements);
            for (panel, filters) in panels.zip(filters.chunks(panel_channels * channels * taps)) {
                let step_elements = panel.len() / vector_elements * lanes * group;
                let mut steps = panel.chunks_exact_mut(step_elements);
                for row in 0..shape.y.kernel {
                    let columns = (0..shape.x.kernel).map(|column| row * shape.x.kernel + column);
                    let mut sources = columns.flat_map(|tap| (0..channels).map(move |channel| channel * taps + tap));
                    for step in steps.by_ref().take(self.steps) {
                        for (&place, source) in order[..group].iter().zip(&mut sources) {
                            for (lane, filter) in
                                step.chunks_exact_mut(group).zip(filters.chunks_exact(channels * taps))
                            {
                                lane[place] = filter[source];
                            }
                        }
                    }
                }
            }
        }
    }
}
