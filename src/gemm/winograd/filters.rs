//! Where the weights come from before they are transformed.

use std::ops::Range;

use super::plan::BLOCK_FILTERS;
use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::Convolution;
use crate::isa::prefetch;
use crate::kernel::product::{Format, Panels, pack_columns};
use crate::kernel::winograd::TAPS;
use crate::scratch::Buffer;

/// The weights of a convolution: f32, or signed bytes.
#[derive(Clone, Copy)]
pub enum Filters<'a> {
    /// OIHW.
    Plain(&'a [u8]),
    Packed(&'a PackedFilters),
}

/// A panel with all the channels for each block of filters.
pub struct PackedFilters(Buffer);

impl PackedFilters {
    /// `weights` are OIHW, and as large as elements of `input`.
    pub fn new(shape: &Convolution, input: DType, weights: &[u8]) -> Result<Self> {
        let Convolution { input_channels: all_channels, output_channels: filters, .. } = *shape;
        let dtype = if input == DType::F32 { DType::F32 } else { DType::I8 };
        let steps = panel_steps(dtype, all_channels);
        let mut panels = Buffer::for_streaming(steps * step_bytes(filters))?;
        for first in (0..filters).step_by(BLOCK_FILTERS) {
            let filters = first..filters.min(first + BLOCK_FILTERS);
            let block = Block { dtype, filters, channels: 0..all_channels, all_channels };
            pack(weights, &block, &mut panels[steps * step_bytes(first)..]);
        }
        Ok(Self(panels))
    }

    #[inline]
    fn bytes_of(&self, block: &Block) -> &[u8] {
        let (steps, step) = (|channels| panel_steps(block.dtype, channels), step_bytes(block.filters.len()));
        let start = steps(block.all_channels) * step_bytes(block.filters.start) + steps(block.channels.start) * step;
        &self.0[start..][..steps(block.channels.len()) * step]
    }
}

/// Some filters and channels, out of `all_channels`.
pub(super) struct Block {
    pub dtype: DType,
    pub filters: Range<usize>,
    /// They start at a multiple of 4.
    pub channels: Range<usize>,
    pub all_channels: usize,
}

/// The steps of a panel with this many channels, which are rounded up to a whole group.
pub(super) fn panel_steps(dtype: DType, channels: usize) -> usize {
    (channels * dtype.size()).div_ceil(4) * TAPS
}

/// Whole vectors, of any width.
fn step_bytes(filters: usize) -> usize {
    (4 * filters).next_multiple_of(64)
}

fn panel(bytes: *const u8, block: &Block) -> Panels {
    Panels::single(bytes, block.filters.len(), 4, step_bytes(block.filters.len()))
}

impl Filters<'_> {
    /// The block as one panel with a filter in each column, in `scratch` if need be.
    pub(super) fn panel(&self, block: &Block, scratch: &mut [u8]) -> Panels {
        match self {
            Self::Plain(weights) => pack(weights, block, scratch),
            Self::Packed(packed) => panel(packed.bytes_of(block).as_ptr(), block),
        }
    }

    /// Prefetches some of the [`BLOCK_FILTERS`] equal shares of a block.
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
                Self::Packed(packed) => packed.bytes_of(block).as_ptr().wrapping_add(share * length),
            };
            (0..length).step_by(64).for_each(|offset| prefetch(start.wrapping_add(offset)));
        }
    }
}

fn pack(weights: &[u8], block: &Block, target: &mut [u8]) -> Panels {
    let Block { dtype, filters, channels, all_channels } = block;
    let (channel_bytes, step) = (TAPS * dtype.size(), step_bytes(filters.len()));
    let stride = all_channels * channel_bytes;
    assert!(channels.end <= *all_channels && filters.end * stride <= weights.len());
    let source = weights[filters.start * stride + channels.start * channel_bytes..].as_ptr();
    let target = &mut target[..panel_steps(*dtype, channels.len()) * step];
    target[(channels.len() * channel_bytes).div_ceil(4) * step..].fill(0);
    let panel = panel(target.as_mut_ptr(), block);
    let format = if *dtype == DType::F32 { Format::F32 } else { Format::I8 };
    // SAFETY: the weights and the panel were checked above.
    unsafe { pack_columns(*dtype, format, channels.len() * TAPS, source, stride, panel) };
    panel
}
