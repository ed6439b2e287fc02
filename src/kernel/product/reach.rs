//! What a kernel can take, and what it can read as it lies.

use super::{Format, Kernel, MAX_ROWS, Panels, Tiles};
use crate::dtype::DType;
use crate::view::Layout;

impl Kernel {
    /// Whether it can multiply these types.
    #[inline]
    pub fn takes(&self, left: DType, right: DType) -> bool {
        self.left.takes(left) && self.right.takes(right)
    }

    /// Whether a left operand needs no copy. The last step of a row must not reach past it.
    #[inline]
    pub fn can_broadcast(&self, dtype: DType, layout: &Layout) -> bool {
        let whole_groups = !layout.transposed || self.left == Format::F32;
        self.left.holds(dtype) && whole_groups && layout.columns & (self.right.group() - 1) == 0
    }

    /// Whether a right operand is of the kind that the in-place tiles read.
    #[inline]
    pub fn can_read(&self, dtype: DType, layout: &Layout) -> bool {
        !layout.transposed && self.right.size() == dtype.size()
    }

    /// The in-place tiles, if they can cover so many rows.
    #[inline]
    pub fn in_place_for(&self, rows: usize) -> Option<&Tiles> {
        self.in_place.as_ref().filter(|tiles| rows.min(MAX_ROWS) <= tiles.rows)
    }

    /// Whether packing only moves rows, so that the tiles work no harder in place.
    #[inline]
    pub fn packs_as_rows(&self) -> bool {
        self.right == Format::F32 || self.right.lies_in_rows()
    }

    /// An ordinary matrix, as the in-place tiles read it.
    #[inline]
    pub fn rows_as_panel(&self, corner: *const u8, dtype: DType, columns: usize, line_bytes: usize) -> Panels {
        let step = line_bytes.wrapping_mul(self.right.group());
        Panels { flipped: self.right.added_to(dtype) != 0, ..Panels::single(corner, columns, dtype.size(), step) }
    }
}
