//! Copies the input of a tile to its [`Layout`].
//!
//! The padding is written once and outlasts the tile. Rows are copied in whole vectors, in rising order, with padding in
//! the lanes that run over: those land on padding, or on a row that is yet to be copied.

use super::layout::Layout;
use super::scatter::scatter;
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::window::source::{Rows, Source};
use crate::kernel::window::tiles::Tile;

/// `padded` says that `cells` still holds an earlier tile of the same columns.
#[inline(never)]
pub fn stage<R: Source>(
    layout: &Layout,
    source: R,
    tile: &Tile,
    input: &[R::Element],
    cells: &mut [R::Cell],
    padded: bool,
) {
    let (sweep, width) = (layout.sweep, &layout.sweep.width);
    let start = tile.first.column * width.stride;
    let columns = start..start + (tile.columns - 1) * width.stride + (width.kernel - 1) * width.dilation + 1;
    if !padded || sweep.inserts() {
        let cells = &mut *cells;
        with_simd!(|_simd| cells.fill(source.padding()));
    }
    if sweep.inserts() {
        return with_simd!(|simd| scatter(simd, layout, source, tile, columns, input, cells));
    }
    let first = columns.start.max(width.pad_before);
    let count = columns.end.min(width.pad_before + width.input).saturating_sub(first);
    if count > 0 {
        let span = Span { element: first - width.pad_before, cell: first - start, count };
        match layout.phase_bits {
            0 => with_simd!(|simd| copy::<_, R, 1>(simd, layout, source, tile, span, input, cells)),
            _ => with_simd!(|simd| copy::<_, R, 2>(simd, layout, source, tile, span, input, cells)),
        }
    }
}

/// The part of each input row that a tile needs.
#[derive(Clone, Copy)]
struct Span {
    element: usize,
    /// Where that first element is among the tile's cells.
    cell: usize,
    count: usize,
}

#[inline(always)]
fn copy<S: Simd, R: Source, const PHASES: usize>(
    simd: S,
    layout: &Layout,
    source: R,
    tile: &Tile,
    span: Span,
    input: &[R::Element],
    cells: &mut [R::Cell],
) {
    let Layout { sweep, row_pitch, plane_pitch, merged_rows, .. } = *layout;
    let (height, width, lanes) = (sweep.height, sweep.width.input, Vector::<S, R::Cell>::LANES);
    let last = (span.count - 1) / (PHASES * lanes) * lanes;
    let mut copier = RowCopier { source, last, starts: [0; PHASES], masks: [Vector::zero(simd); PHASES] };
    for phase in 0..PHASES {
        let cell = span.cell + phase;
        copier.starts[phase] = cell % PHASES * layout.phase_pitch + cell / PHASES;
        copier.masks[phase] = Vector::first_lanes(simd, (span.count - phase).div_ceil(PHASES) - last);
    }

    let staged_rows = tile.rows + layout.halo_rows;
    let (input_end, bottom) = (input.as_ptr_range().end, height.pad_before + height.input);
    for strip in 0..layout.strips {
        let top = tile.first.row * height.stride + strip * height.dilation;
        let rows_before = |cell: usize| match height.stride {
            1 | 2 => (cell.saturating_sub(top) + height.stride - 1) >> (height.stride - 1),
            _ => cell.saturating_sub(top).div_ceil(height.stride),
        };
        let end = if height.input == 0 { 0 } else { rows_before(bottom).min(staged_rows) };
        let first = rows_before((height.pad_before + 1).saturating_sub(merged_rows)).min(end);
        let strip_start = strip * layout.strip_pitch;
        if layout.tiling.banded {
            for phase in 0..PHASES {
                let rows = &mut cells[phase * layout.phase_pitch + strip_start..][..staged_rows * row_pitch];
                rows[..first * row_pitch].fill(source.padding());
                rows[end * row_pitch..].fill(source.padding());
            }
        }
        // No row starts after this element of its plane.
        let last_start = (top + end * height.stride + merged_rows).min(bottom).saturating_sub(height.pad_before + 1);
        let reach = last_start * width + span.element + PHASES * (last + lanes);
        for plane in 0..tile.planes {
            let plane_start = sweep.input_start(tile.first.plane + plane);
            let origin = input.as_ptr().wrapping_add(plane_start + span.element);
            let mut target = cells.as_mut_ptr().wrapping_add(strip_start + plane * plane_pitch + first * row_pitch);
            let mut row = (top + first * height.stride).wrapping_sub(height.pad_before) as isize;
            macro_rules! copy_rows {
                ($near_end:literal) => {
                    for _ in first..end {
                        let from = if R::MERGES { row.max(0) } else { row };
                        let count = ((row + merged_rows as isize).min(height.input as isize) - from) as usize;
                        let start = origin.wrapping_add(from as usize * width);
                        // SAFETY: the rows are in the plane, which is in the input, and `reach` bounds what is read.
                        // The layout has room for the row and a vector more.
                        unsafe {
                            copier.copy::<$near_end>(Rows { start, count, pitch: width, end: input_end }, target)
                        };
                        target = target.wrapping_add(row_pitch);
                        row += height.stride as isize;
                    }
                };
            }
            if plane_start + reach <= input.len() { copy_rows!(false) } else { copy_rows!(true) }
        }
    }
}

#[derive(Clone, Copy)]
struct RowCopier<S: Simd, R: Source, const PHASES: usize> {
    source: R,
    /// The position of a row's last vector, and the lanes of it that are input.
    last: usize,
    masks: [Vector<S, R::Cell>; PHASES],
    /// Where the first elements of a row go.
    starts: [usize; PHASES],
}

impl<S: Simd, R: Source, const PHASES: usize> RowCopier<S, R, PHASES> {
    /// # Safety
    /// The rows' vectors can be [read](Source::read), and written to `target`.
    #[inline(always)]
    unsafe fn copy<const NEAR_END: bool>(&self, rows: Rows<R::Element>, target: *mut R::Cell) {
        let padding = Vector::splat(self.masks[0].simd(), self.source.padding());
        let mut at = 0;
        // SAFETY: the caller's promise.
        unsafe {
            while at < self.last {
                let cells = self.read::<NEAR_END>(rows, at);
                for phase in 0..PHASES {
                    cells[phase].write(target.add(self.starts[phase] + at));
                }
                at += Vector::<S, R::Cell>::LANES;
            }
            let cells = self.read::<NEAR_END>(rows, self.last);
            for phase in 0..PHASES {
                let padded = ((cells[phase] ^ padding) & self.masks[phase]) ^ padding;
                padded.write(target.add(self.starts[phase] + self.last));
            }
        }
    }

    /// # Safety
    /// As for [`Source::read`].
    #[inline(always)]
    unsafe fn read<const NEAR_END: bool>(&self, rows: Rows<R::Element>, at: usize) -> [Vector<S, R::Cell>; 2] {
        let simd = self.masks[0].simd();
        // SAFETY: the caller's promise.
        unsafe {
            if const { PHASES == 1 } {
                [self.source.read::<S, 1, NEAR_END>(simd, rows, at)[0]; 2]
            } else {
                self.source.read_phases::<S, NEAR_END>(simd, rows, 2 * at)
            }
        }
    }
}
