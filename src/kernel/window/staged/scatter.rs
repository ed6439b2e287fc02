//! Stages a map that has inserted cells.

use std::ops::Range;

use super::layout::Layout;
use crate::isa::{Simd, Vector};
use crate::kernel::window::source::Source;
use crate::kernel::window::tiles::Tile;

/// `cells` hold fresh padding. `columns` are the tile's cells of the extended map.
#[inline(always)]
pub fn scatter<S: Simd, R: Source>(
    simd: S,
    layout: &Layout,
    source: R,
    tile: &Tile,
    columns: Range<usize>,
    input: &[R::Element],
    cells: &mut [R::Cell],
) {
    let Layout { sweep, phase_bits, phase_pitch, .. } = *layout;
    let (height, width, odd) = (&sweep.height, &sweep.width, phase_bits as usize);
    let (inner_rows, inner_columns, apart) = (height.unpadded(), width.unpadded(), width.insert + 1);
    let inner = inner_columns.start.max(columns.start)..inner_columns.end.min(columns.end);
    if inner.is_empty() {
        return;
    }
    let elements_before = |cell: usize| (cell - width.pad_before).div_ceil(apart).min(width.input);
    let elements = elements_before(inner.start)..elements_before(inner.end);
    for strip in 0..layout.strips {
        for row in 0..tile.rows + layout.halo_rows {
            let y = (tile.first.row + row) * height.stride + strip * height.dilation;
            let input_row = height.element_at(y);
            for plane in 0..tile.planes {
                let cells =
                    &mut cells[strip * layout.strip_pitch + plane * layout.plane_pitch + row * layout.row_pitch..];
                if source.inserted() != source.padding() && inner_rows.contains(&y) {
                    for phase in 0..=odd {
                        let position =
                            |cell| phase * phase_pitch + ((cell - columns.start + odd - phase) >> phase_bits);
                        cells[position(inner.start)..position(inner.end)].fill(source.inserted());
                    }
                }
                let Some(input_row) = input_row.filter(|_| !elements.is_empty()) else { continue };
                let input = &input[sweep.input_start(tile.first.plane + plane) + input_row * width.input..];
                let first = width.pad_before + elements.start * apart - columns.start;
                if apart & odd == 0 && (1..=2).contains(&(apart >> phase_bits)) {
                    let (gaps, start) = (apart >> phase_bits == 2, (first & odd) * phase_pitch + (first >> phase_bits));
                    let cells = &mut cells[start..=start + ((elements.len() - 1) << usize::from(gaps))];
                    spread_row(simd, source, &input[elements.start..], gaps, cells);
                    continue;
                }
                let mut cell = first;
                for at in elements.clone().step_by(Vector::<S, R::Cell>::LANES) {
                    for &value in source.cells(Vector::load(simd, &input[at..])).lanes().iter().take(elements.end - at)
                    {
                        cells[(cell & odd) * phase_pitch + (cell >> phase_bits)] = value;
                        cell += apart;
                    }
                }
            }
        }
    }
}

/// Fills `cells` from the start of `input`, with an inserted cell after each element if there are `gaps`.
#[inline(always)]
fn spread_row<S: Simd, R: Source>(simd: S, source: R, input: &[R::Element], gaps: bool, cells: &mut [R::Cell]) {
    let (lanes, inserted) = (Vector::<S, R::Cell>::LANES, Vector::splat(simd, source.inserted()));
    for (index, cells) in cells.chunks_mut(lanes).enumerate() {
        let converted = source.cells(Vector::load(simd, &input[(index * lanes) >> usize::from(gaps)..]));
        (if gaps { converted.interleave(inserted)[0] } else { converted }).store(cells);
    }
}
