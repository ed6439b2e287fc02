//! What a kernel can take, and what it can read as it lies.

use super::sweep::{self, Sweep};
use super::{Format, Kernel, MAX_ROWS, Panels, Tiles};
use crate::dtype::DType;
use crate::view::Layout;

/// A narrower or shallower matrix does not repay a sweep's traffic in sums and left groups.
const FEWEST_SWEPT_COLUMNS: usize = 128;
const LEAST_SWEPT_DEPTH: usize = 32;
/// Packing a larger matrix waits for memory, and so takes more rows to pay.
const MOST_CHEAPLY_PACKED_BYTES: usize = 6 << 20;

impl Kernel {
    /// Whether it can multiply these types.
    #[inline]
    pub fn takes(&self, left: DType, right: DType) -> bool {
        self.left.takes(left) && self.right.takes(right)
    }

    /// Whether a left operand needs no copy. The last step of a row must not reach past it.
    #[inline(always)]
    pub fn can_broadcast(&self, dtype: DType, layout: &Layout) -> bool {
        let whole_groups = !layout.transposed || self.left == Format::F32;
        self.left.holds(dtype) && whole_groups && layout.columns & (self.right.group() - 1) == 0
    }

    /// The tiles that read such a right operand in place, for a product with this many rows.
    #[inline(always)]
    pub fn in_place_tiles(&self, dtype: DType, transposed: bool, rows: usize) -> Option<&Tiles> {
        if transposed {
            return self.transposed.iter().find(|(read, _)| *read == dtype).map(|(_, tiles)| tiles);
        }
        match &self.in_place {
            Some(tiles) if self.right.size() == dtype.size() && rows.min(MAX_ROWS) <= tiles.rows => Some(tiles),
            _ => None,
        }
    }

    /// The sweep that suits such a right operand, for a product with this many rows.
    #[inline]
    pub fn sweep(&self, dtype: DType, layout: &Layout, rows: usize) -> Option<Sweep> {
        let large = layout.columns >= FEWEST_SWEPT_COLUMNS && layout.rows >= LEAST_SWEPT_DEPTH;
        let bytes = layout.rows.saturating_mul(layout.columns).saturating_mul(dtype.size());
        let most_rows = if bytes > MOST_CHEAPLY_PACKED_BYTES { sweep::MOST_ROWS } else { sweep::MOST_ROWS / 2 };
        let sweeps = if large && !layout.transposed && rows <= most_rows { self.sweeps } else { &[] };
        sweeps.iter().find(|(read, _)| *read == dtype).map(|(_, sweep)| *sweep)
    }

    /// Whether packing only moves rows, so that the tiles work no harder in place.
    #[inline(always)]
    pub fn packs_as_rows(&self) -> bool {
        self.right == Format::F32 || self.right.lies_in_rows()
    }

    /// An ordinary matrix, as the in-place tiles read it.
    #[inline(always)]
    pub fn rows_as_panel(&self, corner: *const u8, dtype: DType, columns: usize, line_bytes: usize) -> Panels {
        let step = line_bytes.wrapping_mul(self.right.group());
        Panels { flipped: self.right.added_to(dtype) != 0, ..Panels::single(corner, columns, dtype.size(), step) }
    }
}
