//! The largest cell of a window, and where it is.

use super::Sweep;
use super::direct::{GROUP, Run, Windows, combine_each};
use super::finish::Finish;
use super::fold::Fold;
use super::rolling::{Roller, largest_roller, winner_roller};
use super::source::{FloatOrder, Source};
use super::staged::Taps;
use super::tiles::Place;
use crate::isa::{Lane, Simd, Vector};

/// Starts from the padding's value and takes a cell only if it is greater, so never a NaN. Converting a cell once more
/// must give back its element.
pub struct Largest<R>(pub R);

impl<T: Lane, R: Source<Element = T, Cell = T>> Fold for Largest<R> {
    type Source = R;
    type Output = T;
    type Accumulator = T;
    type Plane<S: Simd> = R;
    const DIRECT_CYCLES: [usize; 2] = [8, 1];

    fn source(&self) -> R {
        self.0
    }

    fn rolling_tenths(&self) -> [usize; 3] {
        [20, 9, 0]
    }

    fn roller<const K: usize, const STRIDE: usize>(&self, _: &Sweep) -> Option<Roller<Self>> {
        Some(largest_roller::<T, R, K, STRIDE>())
    }

    #[inline(always)]
    fn begin<S: Simd>(&self, _: S, _: usize, _: Taps, _: &mut [u32]) -> R {
        self.0
    }

    #[inline(always)]
    unsafe fn block<S: Simd, const N: usize>(&self, simd: S, source: R, taps: Taps, cells: *const T, results: *mut T) {
        let lanes = Vector::<S, T>::LANES;
        let mut largest = [Vector::splat(simd, source.padding()); N];
        // SAFETY: the caller's promise.
        unsafe {
            for tap in taps.all {
                for part in 0..N {
                    largest[part] =
                        Vector::read(simd, cells.add(tap.offset as usize + part * lanes)).max(largest[part]);
                }
            }
            for part in 0..N {
                source.cells(largest[part]).write(results.add(part * lanes));
            }
        }
    }

    #[inline(always)]
    fn reduce<S: Simd>(&self, simd: S, windows: &Windows<T>, results: &mut [T; GROUP]) {
        let inserted = windows.sweep.inserts() && windows.has_inserted_cell();
        let floor = if inserted { self.0.inserted() } else { self.0.padding() };
        let largest = largest_cells(simd, self.0, floor, windows);
        for (results, largest) in results.chunks_mut(Vector::<S, T>::LANES).zip(largest.chunks(Vector::<S, T>::LANES)) {
            self.0.cells(Vector::load(simd, largest)).store(results);
        }
    }
}

/// The largest of `floor` and the elements of each window.
#[inline(always)]
fn largest_cells<S: Simd, T: Lane>(
    simd: S,
    source: impl Source<Element = T, Cell = T>,
    floor: T,
    windows: &Windows<T>,
) -> [T; GROUP] {
    let (floor, lanes) = (Vector::splat(simd, floor), Vector::<S, T>::LANES);
    let mut largest = [floor; GROUP];
    windows.for_each_run(
        false,
        #[inline(always)]
        |run: Run| {
            let last = (run.length - 1) / lanes * lanes;
            let mask = Vector::first_lanes(simd, run.length - last);
            for plane in 0..windows.planes {
                let elements = &windows.input[windows.starts[plane] + run.element..];
                let mut best =
                    mask.select(source.cells(Vector::load(simd, &elements[last..])), floor).max(largest[plane]);
                for elements in elements[..last].chunks_exact(lanes) {
                    best = source.cells(Vector::load(simd, elements)).max(best);
                }
                largest[plane] = best;
            }
        },
    );
    combine_each(
        &largest,
        #[inline(always)]
        |a, b| a.max(b),
    )
}

/// The first largest cell of a dense window, as the wrapping distance in the input from the window's corner.
pub struct Winner<'a>(pub &'a Sweep);

impl Winner<'_> {
    /// The distance of each tap.
    #[inline(always)]
    pub(super) fn distances(&self) -> impl Iterator<Item = u32> {
        let Sweep { height, width, .. } = *self.0;
        (0..height.kernel).flat_map(move |row| (0..width.kernel).map(move |column| (row * width.input + column) as u32))
    }
}

/// The largest cell so far, and its distance.
#[derive(Clone, Copy)]
pub struct Leader<S: Simd> {
    pub cell: Vector<S, f32>,
    pub distance: Vector<S, i32>,
}

impl<S: Simd> Leader<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Self { cell: Vector::splat(simd, f32::MIN), distance: Vector::zero(simd) }
    }

    #[inline(always)]
    pub fn against(self, cell: Vector<S, f32>, distance: Vector<S, i32>) -> Self {
        Self { cell: cell.max(self.cell), distance: cell.greater(self.cell).cast().select(distance, self.distance) }
    }
}

impl Fold for Winner<'_> {
    type Source = FloatOrder<false>;
    type Output = i32;
    type Accumulator = f32;
    /// The distance of each tap.
    type Plane<S: Simd> = *const u32;
    const DIRECT_CYCLES: [usize; 2] = [40, 2];

    fn source(&self) -> Self::Source {
        FloatOrder::FINITE
    }

    fn rolling_tenths(&self) -> [usize; 3] {
        [20, 25, 0]
    }

    fn roller<const K: usize, const STRIDE: usize>(&self, _: &Sweep) -> Option<Roller<Self>> {
        // Larger windows are too rare to repay their code.
        if const { K <= 3 } { Some(winner_roller::<K, STRIDE>) } else { None }
    }

    #[inline(always)]
    fn begin<S: Simd>(&self, _: S, _: usize, _: Taps, spare: &mut [u32]) -> *const u32 {
        spare.iter_mut().zip(self.distances()).for_each(|(word, distance)| *word = distance);
        spare.as_ptr()
    }

    #[inline(always)]
    unsafe fn block<S: Simd, const N: usize>(
        &self,
        simd: S,
        distances: *const u32,
        taps: Taps,
        cells: *const f32,
        results: *mut i32,
    ) {
        let lanes = Vector::<S, f32>::LANES;
        // Each window takes two registers, so four vectors of them are enough at a time.
        for first in (0..N).step_by(4) {
            let mut leaders = [Leader::none(simd); 4];
            // SAFETY: the caller's promise.
            unsafe {
                for (index, tap) in taps.all.iter().enumerate() {
                    let distance = Vector::splat(simd, *distances.add(index) as i32);
                    for part in 0..4 {
                        let cells = Vector::read(simd, cells.add(tap.offset as usize + (first + part) * lanes));
                        leaders[part] = leaders[part].against(cells, distance);
                    }
                }
                for part in 0..4 {
                    leaders[part].distance.write(results.add((first + part) * lanes));
                }
            }
        }
    }

    #[inline(always)]
    fn reduce<S: Simd>(&self, simd: S, windows: &Windows<f32>, results: &mut [i32; GROUP]) {
        let (largest, lanes) = (largest_cells(simd, self.source(), f32::MIN, windows), Vector::<S, f32>::LANES);
        let corner = corner(windows.sweep, windows.top, windows.left);
        let mut found = [false; GROUP];
        windows.for_each_run(
            false,
            #[inline(always)]
            |run: Run| {
                for plane in 0..windows.planes {
                    let (value, elements) = (largest[plane], &windows.input[windows.starts[plane]..]);
                    let (mut at, end) = (run.element, run.element + run.length);
                    while !found[plane] && at < end {
                        if Vector::load(simd, &elements[at..]).equal(Vector::splat(simd, value)).any()
                            && let Some(winner) = (at..end.min(at + lanes)).find(|&at| elements[at] == value)
                        {
                            (results[plane], found[plane]) = ((winner as i32).wrapping_sub(corner), true);
                        }
                        at += lanes;
                    }
                }
            },
        );
    }
}

/// The wrapping index that a cell of the extended map would have in the input plane.
#[inline(always)]
fn corner(sweep: &Sweep, top: usize, left: usize) -> i32 {
    let (y, x) = (top.wrapping_sub(sweep.height.pad_before), left.wrapping_sub(sweep.width.pad_before));
    y.wrapping_mul(sweep.width.input).wrapping_add(x) as i32
}

/// Turns a [`Winner`] into its index in the plane, or -1 if nothing beat the padding.
pub struct Position<'a> {
    pub maxima: &'a [f32],
    /// The index of the input's first element.
    pub origin: usize,
}

impl Finish<i32> for Position<'_> {
    #[inline(always)]
    fn apply<S: Simd>(&self, sweep: &Sweep, distances: Vector<S, i32>, place: Place, _: &[i32]) -> Vector<S, i32> {
        const LANE_NUMBERS: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let simd = distances.simd();
        let first = corner(sweep, place.row * sweep.height.stride, place.column * sweep.width.stride);
        let steps = Vector::load(simd, &LANE_NUMBERS) * Vector::splat(simd, sweep.width.stride as i32);
        let maxima =
            &self.maxima[(place.plane * sweep.output_height + place.row) * sweep.output_width + place.column..];
        let none = Vector::load(simd, maxima).equal(Vector::splat(simd, f32::MIN));
        (distances + Vector::splat(simd, first.wrapping_add(self.origin as i32)) + steps) | none.cast()
    }
}
