//! The last step of an output, which may depend on its place.

use super::Sweep;
use super::tiles::{Place, Tile};
use crate::isa::native::Baseline;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::shape::Axis;

pub trait Finish<T: Lane>: Sync {
    /// The results are the outputs.
    const KEEPS: bool = false;
    /// Whether the place matters.
    const PLACED: bool = true;

    /// The outputs from `place` along its row. `old` is what they replace, and may be shorter than a vector.
    fn apply<S: Simd>(&self, sweep: &Sweep, results: Vector<S, T>, place: Place, old: &[T]) -> Vector<S, T>;

    /// One lane gains nothing from a wide vector.
    #[inline(always)]
    fn apply_to_one(&self, sweep: &Sweep, result: T, place: Place, old: T) -> T {
        // SAFETY: every CPU has the baseline.
        let simd = unsafe { Baseline::assume() };
        self.apply(sweep, Vector::splat(simd, result), place, &[old]).lanes()[0]
    }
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
    const PLACED: bool = false;

    #[inline(always)]
    fn apply<S: Simd>(&self, _: &Sweep, results: Vector<S, f32>, _: Place, old: &[f32]) -> Vector<S, f32> {
        results + Vector::load(results.simd(), old)
    }
}

/// Keeps results between a lowest and a highest value, and lets a NaN through.
pub struct Clamp(pub [f32; 2]);

impl Finish<f32> for Clamp {
    const PLACED: bool = false;

    #[inline(always)]
    fn apply<S: Simd>(&self, _: &Sweep, results: Vector<S, f32>, _: Place, _: &[f32]) -> Vector<S, f32> {
        Vector::splat(results.simd(), self.0[1]).min(Vector::splat(results.simd(), self.0[0]).max(results))
    }
}

/// Divides by the area of the window clipped to the padded map. The sum of a window outside it stays 0.
pub struct PerArea {
    /// The rows and columns of output whose windows are not clipped, and the area of those.
    whole: [usize; 2],
    area: f32,
}

fn padded(axis: &Axis) -> usize {
    axis.pad_before + axis.input + axis.pad_after
}

impl PerArea {
    pub fn new(Sweep { height, width, .. }: &Sweep) -> Self {
        let whole = [height, width].map(|axis| (padded(axis) + 1).saturating_sub(axis.kernel).div_ceil(axis.stride));
        Self { whole, area: (height.kernel as u64 * width.kernel as u64) as f32 }
    }
}

impl Finish<f32> for PerArea {
    #[inline(always)]
    fn apply<S: Simd>(&self, sweep: &Sweep, sums: Vector<S, f32>, place: Place, old: &[f32]) -> Vector<S, f32> {
        let (simd, count) = (sums.simd(), old.len().min(Vector::<S, f32>::LANES));
        if place.row < self.whole[0] && place.column + count <= self.whole[1] {
            return sums / Vector::splat(simd, self.area);
        }
        let cells =
            |axis: &Axis, output: usize| padded(axis).saturating_sub(output * axis.stride).clamp(1, axis.kernel) as u64;
        let rows = cells(&sweep.height, place.row);
        let mut areas = Vector::splat(simd, (rows * sweep.width.kernel as u64) as f32);
        for lane in self.whole[1].saturating_sub(place.column)..count {
            let area = Vector::splat(simd, (rows * cells(&sweep.width, place.column + lane)) as f32);
            areas = Vector::first_lanes(simd, lane).select(areas, area);
        }
        sums / areas
    }
}

/// `output` starts with the tile. The `pitches` are those of the results' planes and rows, and a vector may be read from any.
#[inline(never)]
pub fn finish_tile<T: Lane>(
    sweep: &Sweep,
    finish: &impl Finish<T>,
    tile: &Tile,
    results: &[T],
    pitches: [usize; 2],
    output: &mut [T],
) {
    with_simd!(|simd| finish_rows(simd, *sweep, finish, tile, results, pitches, output))
}

#[inline(always)]
fn finish_rows<S: Simd, T: Lane, E: Finish<T>>(
    simd: S,
    sweep: Sweep,
    finish: &E,
    tile: &Tile,
    results: &[T],
    [plane_pitch, row_pitch]: [usize; 2],
    output: &mut [T],
) {
    let (lanes, first) = (Vector::<S, T>::LANES, tile.first);
    let as_one_row = !E::PLACED && row_pitch == tile.columns && tile.columns == sweep.output_width;
    let (rows, columns) = if as_one_row { (1, tile.rows * tile.columns) } else { (tile.rows, tile.columns) };
    for plane in 0..tile.planes {
        for row in 0..rows {
            let results = &results[plane * plane_pitch + row * row_pitch..];
            let output = &mut output[(plane * sweep.output_height + row) * sweep.output_width..][..columns];
            for (index, output) in output.chunks_mut(lanes).enumerate() {
                let column = index * lanes;
                let place = Place { plane: first.plane + plane, row: first.row + row, column: first.column + column };
                finish.apply(&sweep, Vector::load(simd, &results[column..][..lanes]), place, output).store(output);
            }
        }
    }
}
