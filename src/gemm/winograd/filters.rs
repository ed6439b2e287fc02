//! Where the weights come from before they are transformed.

use std::ops::Range;

use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::Convolution;
use crate::isa::prefetch;
use crate::kernel::product::{Format, Panels, pack_columns};
use crate::kernel::winograd::{PANEL_FILTERS, TAPS};
use crate::scratch::Buffer;

/// The weights of a convolution: f32, or signed bytes.
#[derive(Clone, Copy)]
pub enum Filters<'a> {
    /// OIHW.
    Plain(&'a [u8]),
    Packed(&'a PackedFilters),
}

/// Panels with a filter in each column, and all the channels.
pub struct PackedFilters(Buffer);

impl PackedFilters {
    /// `weights` are OIHW, and as large as elements of `input`.
    pub fn new(shape: &Convolution, input: DType, weights: &[u8]) -> Result<Self> {
        let Convolution { input_channels: all_channels, output_channels: filters, .. } = *shape;
        let dtype = if input == DType::F32 { DType::F32 } else { DType::I8 };
        let mut panels = Buffer::for_streaming(panels_bytes(dtype, filters, all_channels))?;
        pack(weights, &Block { dtype, filters: 0..filters, channels: 0..all_channels, all_channels }, &mut panels);
        Ok(Self(panels))
    }

    #[inline]
    pub(super) fn panels(&self, block: &Block) -> Panels {
        let all = Panels::packed(self.0.as_ptr(), 0, PANEL_FILTERS, steps(block.dtype, block.all_channels));
        let start = all.after_steps(steps(block.dtype, block.channels.start)).column(block.filters.start);
        Panels { start, columns: block.filters.len(), ..all }
    }
}

/// Some filters and channels, out of `all_channels`.
pub(super) struct Block {
    pub dtype: DType,
    /// They start at a whole panel.
    pub filters: Range<usize>,
    /// They start at a multiple of 4.
    pub channels: Range<usize>,
    pub all_channels: usize,
}

/// The channels are rounded up to a whole group.
fn steps(dtype: DType, channels: usize) -> usize {
    (channels * dtype.size()).div_ceil(4) * TAPS
}

pub(super) fn panels_bytes(dtype: DType, filters: usize, channels: usize) -> usize {
    4 * filters.next_multiple_of(PANEL_FILTERS) * steps(dtype, channels)
}

impl Filters<'_> {
    /// The block as panels with a filter in each column, in `scratch` if need be.
    pub(super) fn panels(&self, block: &Block, scratch: &mut [u8]) -> Panels {
        match self {
            Self::Plain(weights) => pack(weights, block, scratch),
            Self::Packed(packed) => packed.panels(block),
        }
    }

    /// Prefetches some equal shares of a block, which has one for each filter.
    #[inline]
    pub(super) fn prefetch(&self, block: &Block, shares: Range<usize>) {
        let channel_bytes = TAPS * block.dtype.size();
        let length = block.channels.len() * channel_bytes;
        for share in shares.start..shares.end.min(block.filters.len()) {
            let start = match self {
                Self::Plain(weights) => {
                    let channel = (block.filters.start + share) * block.all_channels + block.channels.start;
                    weights.as_ptr().wrapping_add(channel * channel_bytes)
                }
                Self::Packed(packed) => {
                    let within = share % PANEL_FILTERS;
                    packed.panels(block).column(share - within).wrapping_add(within * length)
                }
            };
            (0..length).step_by(64).for_each(|offset| prefetch(start.wrapping_add(offset)));
        }
    }
}

fn pack(weights: &[u8], block: &Block, target: &mut [u8]) -> Panels {
    let Block { dtype, filters, channels, all_channels } = block;
    let channel_bytes = TAPS * dtype.size();
    let stride = all_channels * channel_bytes;
    assert!(channels.end <= *all_channels && filters.end * stride <= weights.len());
    let source = weights[filters.start * stride + channels.start * channel_bytes..].as_ptr();
    let target = &mut target[..panels_bytes(*dtype, filters.len(), channels.len())];
    for panel in target.chunks_exact_mut(panels_bytes(*dtype, 1, channels.len())) {
        panel[(channels.len() * channel_bytes).div_ceil(4) * 4 * PANEL_FILTERS..].fill(0);
    }
    let panels = Panels::packed(target.as_mut_ptr(), filters.len(), PANEL_FILTERS, steps(*dtype, channels.len()));
    let format = if *dtype == DType::F32 { Format::F32 } else { Format::I8 };
    // SAFETY: the weights and the panels were checked above.
    unsafe { pack_columns(*dtype, format, channels.len() * TAPS, source, stride, panels) };
    panels
}
