//! Sorts the pixels of a region by which of their taps are summed, so that a tile can leave out padding that is zero.

use std::ops::Range;

use crate::shape::Axis;

/// Pixels that follow each other in a region's list, and the kernel rows and columns that they all sum.
pub struct Pattern {
    pub pixels: Range<usize>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Pattern {
    /// As plain data, for scratch memory.
    #[inline]
    pub fn stored(&self) -> StoredPattern {
        [&self.pixels, &self.rows, &self.columns].map(|range| [range.start, range.end])
    }

    #[inline]
    pub fn from_stored(stored: StoredPattern) -> Self {
        let [pixels, rows, columns] = stored.map(|[start, end]| start..end);
        Self { pixels, rows, columns }
    }
}

pub type StoredPattern = [[usize; 2]; 3];

/// The most items that [`runs`] gives: each end of the range of taps moves one way only.
#[inline]
pub fn most_runs(axis: Axis) -> usize {
    2 * axis.kernel + 1
}

/// Cuts some outputs into runs, each with its taps: those that are on the input if `skips`, and otherwise all.
#[inline]
pub fn runs(axis: Axis, mut outputs: Range<usize>, skips: bool) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    std::iter::from_fn(move || {
        let first = outputs.next()?;
        let (mut taps, mut end) = (0..axis.kernel, outputs.end);
        if skips {
            for (count, edge) in [(&mut taps.start, axis.pad_before), (&mut taps.end, axis.pad_before + axis.input)] {
                // The taps before the edge, and the first output at which the last of them has reached it.
                *count = edge.saturating_sub(first * axis.stride).div_ceil(axis.dilation).min(axis.kernel);
                if *count > 0 {
                    end = end.min((edge - (*count - 1) * axis.dilation).div_ceil(axis.stride));
                }
            }
        }
        outputs.start = end;
        Some((first..end, taps))
    })
}
