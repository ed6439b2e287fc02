//! Where the weights come from before they are transformed.

use std::ops::Range;

use super::plan::BLOCK_FILTERS;
use crate::dtype::DType;
use crate::isa::prefetch;
use crate::kernel::product::{Format, Panels, pack_columns};
use crate::kernel::winograd::TAPS;

/// The weights of a convolution: f32, or signed bytes.
#[derive(Clone, Copy)]
pub enum Filters<'a> {
    /// OIHW.
    Plain(&'a [u8]),
}

/// Some filters and channels, out of `all_channels`.
pub(super) struct Block {
    pub dtype: DType,
    pub filters: Range<usize>,
    /// They start at a multiple of 4.
    pub channels: Range<usize>,
    pub all_channels: usize,
}

/// The bytes of a panel with this many channels, which are rounded up to a whole group.
pub(super) fn panel_bytes(dtype: DType, channels: usize) -> usize {
    (channels * dtype.size()).next_multiple_of(4) * TAPS * BLOCK_FILTERS
}

impl Filters<'_> {
    /// The block as one panel with a filter in each column, in `scratch` if need be.
    pub(super) fn panel(&self, block: &Block, scratch: &mut [u8]) -> Panels {
        match self {
            Self::Plain(weights) => pack(weights, block, scratch),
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
            };
            (0..length).step_by(64).for_each(|offset| prefetch(start.wrapping_add(offset)));
        }
    }
}

fn pack(weights: &[u8], block: &Block, target: &mut [u8]) -> Panels {
    let Block { dtype, filters, channels, all_channels } = block;
    let (channel_bytes, step) = (TAPS * dtype.size(), 4 * BLOCK_FILTERS);
    let stride = all_channels * channel_bytes;
    assert!(channels.end <= *all_channels && filters.end * stride <= weights.len() && filters.len() <= BLOCK_FILTERS);
    let source = weights[filters.start * stride + channels.start * channel_bytes..].as_ptr();
    let target = &mut target[..panel_bytes(*dtype, channels.len())];
    target[(channels.len() * channel_bytes).div_ceil(4) * step..].fill(0);
    let panel = Panels::single(target.as_mut_ptr(), filters.len(), 4, step);
    let format = if *dtype == DType::F32 { Format::F32 } else { Format::I8 };
    // SAFETY: the weights and the panel were checked above.
    unsafe { pack_columns(*dtype, format, channels.len() * TAPS, source, stride, panel) };
    panel
}
