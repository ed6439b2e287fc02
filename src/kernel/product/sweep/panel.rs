//! Sweeps of narrow panels of signed bytes, which are widened once for all the rows.

use super::{Passing, panels_pay};
use crate::isa::mac::{Groups, WordPairs};
use crate::isa::native::Avx2;
use crate::isa::{Simd, Vector, prefetch};
use crate::kernel::product::feed::{EvenOdd, Feed, Plain};
use crate::kernel::product::{Operands, Panels};

/// Of the panel. Each is two groups of a left row.
const BAND_STEPS: usize = 2;
const AHEAD_BYTES: usize = 4 << 10;
const PIECE_COLUMNS: usize = 2 * Groups::<Avx2>::LANES;

/// A [`PanelSweep`](super::PanelSweep).
pub(in crate::kernel::product) unsafe fn sweep_panels(operands: &Operands) -> bool {
    let Operands { rows, steps, right, sums, sums_stride, .. } = *operands;
    let plain = operands.group_stride == 4 && operands.segments == [0] && operands.row_terms.is_none();
    let whole = steps.is_multiple_of(BAND_STEPS) && right.columns.is_multiple_of(PIECE_COLUMNS);
    if !plain || !whole || right.width < PIECE_COLUMNS || !panels_pay(rows.len(), steps) {
        return false;
    }
    let left_stride = rows[1].addr().wrapping_sub(rows[0].addr());
    if rows.windows(2).any(|pair| pair[0].wrapping_add(left_stride) != pair[1]) {
        return false;
    }
    // SAFETY: the promises of `PanelSweep`, and the checks above.
    unsafe {
        if !operands.resume {
            (0..rows.len()).for_each(|row| sums.add(row * sums_stride).write_bytes(0, 4 * right.columns));
        }
        for column in (0..right.columns).step_by(right.width) {
            let rows =
                Passing { count: rows.len(), left: rows[0], left_stride, sums: sums.add(4 * column), sums_stride };
            sweep_panel(rows, right.column(column), right.step, steps, right.width.min(right.columns - column));
        }
    }
    true
}

/// Adds the products of `rows`, which are in [`Format::I16EvenOdd`](crate::kernel::product::Format), to their sums.
///
/// # Safety
/// The CPU must have AVX2. All three operands must be there for `steps`, which is even, and `columns`, a multiple of 16.
pub unsafe fn sweep_panel(rows: Passing, right: *const u8, step_bytes: usize, steps: usize, columns: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let simd = Avx2::assume();
        simd.enable(
            #[inline(always)]
            move || {
                // A loop over two rows would be felt.
                match rows.count {
                    2 => sweep_bands(simd, Passing { count: 2, ..rows }, right, step_bytes, steps, columns),
                    _ => sweep_bands(simd, rows, right, step_bytes, steps, columns),
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn sweep_bands(simd: Avx2, rows: Passing, right: *const u8, step_bytes: usize, steps: usize, columns: usize) {
    // SAFETY: the promises made to `sweep_panel`.
    unsafe {
        for first in (0..steps / BAND_STEPS).map(|band| band * BAND_STEPS) {
            for column in (0..columns / PIECE_COLUMNS).map(|piece| piece * PIECE_COLUMNS) {
                let mut piece = [[Vector::zero(simd); 2]; 2 * BAND_STEPS];
                for step in 0..BAND_STEPS {
                    let source = right.add((first + step) * step_bytes + 4 * column);
                    prefetch(source.wrapping_add(AHEAD_BYTES));
                    let panels = &Panels::single(source, PIECE_COLUMNS, 4, step_bytes);
                    for part in 0..2 {
                        piece[2 * step + part] = EvenOdd::<Plain>::read(simd, source, panels, part);
                    }
                }
                rows.add::<WordPairs<Avx2>>(simd, &piece, 2 * first, column);
            }
        }
    }
}
