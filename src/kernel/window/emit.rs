//! Moves a tile's results to the output, through a last step that may depend on their place.

use super::Sweep;
use super::layout::Layout;
use super::tiles::{Place, Tile};
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::shape::Axis;

pub trait Finish<T: Lane>: Sync {
    /// The results are the outputs.
    const KEEPS: bool = false;

    /// The outputs from `place` along its row. `old` is what they replace, and may be shorter than a vector.
    fn apply<S: Simd>(&self, sweep: &Sweep, results: Vector<S, T>, place: Place, old: &[T]) -> Vector<S, T>;
}

pub struct Keep;

impl<T: Lane> Finish<T> for Keep {
    const KEEPS: bool = true;

    #[inline(always)]
    fn apply<S: Simd>(&self, _: &Sweep, results: Vector<S, T>, _: Place, _: &[T]) -> Vector<S, T> {
        results
    }
}

/// Adds the old output.
pub struct AddOld;

impl Finish<f32> for AddOld {
    #[inline(always)]
    fn apply<S: Simd>(&self, _: &Sweep, results: Vector<S, f32>, _: Place, old: &[f32]) -> Vector<S, f32> {
        results + Vector::load(results.simd(), old)
    }
}

/// Divides by the area of the window clipped to the padded map. The sum of a window outside it stays 0.
pub struct PerArea;

impl Finish<f32> for PerArea {
    #[inline(always)]
    fn apply<S: Simd>(&self, sweep: &Sweep, sums: Vector<S, f32>, place: Place, old: &[f32]) -> Vector<S, f32> {
        let cells = |axis: &Axis, output: usize| {
            let padded = axis.pad_before + axis.input + axis.pad_after;
            padded.saturating_sub(output * axis.stride).clamp(1, axis.kernel)
        };
        let (simd, count) = (sums.simd(), old.len().min(Vector::<S, f32>::LANES));
        let area =
            |lane| (cells(&sweep.height, place.row) as u64 * cells(&sweep.width, place.column + lane) as u64) as f32;
        if cells(&sweep.width, place.column + count - 1) == sweep.width.kernel {
            return sums / Vector::splat(simd, area(0));
        }
        let mut areas = [1.0; 16];
        for lane in 0..count {
            areas[lane] = area(lane);
        }
        sums / Vector::load(simd, &areas)
    }
}

/// `output` starts with the tile. Whatever follows the tile's last row in it is yet to be written.
#[inline(never)]
pub fn emit<T: Lane, E: Finish<T>>(layout: &Layout, finish: &E, tile: &Tile, results: &mut [T], output: &mut [T]) {
    let width = layout.sweep.output_width;
    assert!((tile.planes * tile.rows - 1) * width + tile.columns <= output.len());
    if layout.step > 1 {
        for plane in 0..tile.planes {
            for row in 0..tile.rows {
                let results = &mut results[plane * layout.plane_pitch + row * layout.row_pitch..];
                for column in 1..tile.columns {
                    results[column] = results[column * layout.step];
                }
            }
        }
    }
    if const { E::KEEPS } {
        with_simd!(|simd| copy_rows(simd, layout, tile, results, output));
    } else {
        with_simd!(|simd| finish_rows(simd, layout, finish, tile, results, output));
    }
}

#[inline(always)]
fn copy_rows<S: Simd, T: Lane>(simd: S, layout: &Layout, tile: &Tile, results: &[T], output: &mut [T]) {
    let (lanes, width, pitch) = (Vector::<S, T>::LANES, layout.sweep.output_width, layout.row_pitch);
    let Tile { planes, rows, columns, .. } = *tile;
    if pitch == width && columns == width && layout.halo_rows == 0 {
        return output[..planes * rows * width].copy_from_slice(&results[..planes * rows * width]);
    }
    for plane in 0..planes {
        let mut source = results[plane * layout.plane_pitch..].as_ptr();
        let output = &mut output[plane * rows * width..];
        let mut target = output.as_mut_ptr();
        macro_rules! each_row {
            ($copy:expr) => {
                for _ in 0..rows {
                    // SAFETY: the results have a vector of slack, and each case stays inside the output.
                    unsafe { $copy };
                    (source, target) = (source.wrapping_add(pitch), target.wrapping_add(width));
                }
            };
        }
        if columns >= lanes {
            each_row!({
                let mut at = 0;
                while at + lanes < columns {
                    Vector::read(simd, source.add(at)).write(target.add(at));
                    at += lanes;
                }
                Vector::read(simd, source.add(columns - lanes)).write(target.add(columns - lanes));
            });
        } else if columns == width && (rows - 1) * width + lanes <= output.len() {
            // What runs over lands on later rows.
            each_row!(Vector::read(simd, source).write(target));
        } else {
            each_row!(Vector::read(simd, source).write_first(target, columns));
        }
    }
}

#[inline(always)]
fn finish_rows<S: Simd, T: Lane>(
    simd: S,
    layout: &Layout,
    finish: &impl Finish<T>,
    tile: &Tile,
    results: &[T],
    output: &mut [T],
) {
    let (sweep, lanes, first) = (*layout.sweep, Vector::<S, T>::LANES, tile.first);
    for plane in 0..tile.planes {
        for row in 0..tile.rows {
            let results = &results[plane * layout.plane_pitch + row * layout.row_pitch..];
            let output = &mut output[(plane * tile.rows + row) * sweep.output_width..][..tile.columns];
            for (index, output) in output.chunks_mut(lanes).enumerate() {
                let column = index * lanes;
                let place = Place { plane: first.plane + plane, row: first.row + row, column: first.column + column };
                finish.apply(&sweep, Vector::load(simd, &results[column..][..lanes]), place, output).store(output);
            }
        }
    }
}
