//! Tiles that read a transposed right operand in place, for products with too few rows to repay packing it.
//!
//! The operand is one panel whose columns are contiguous, and the left rows must be contiguous too.

use std::marker::PhantomData;
use std::ops::Range;

use super::conversion::Conversion;
use super::lookahead::Lookahead;
use super::tile::{MAX_WIDTH, Tile, widest};
use super::{Operands, Tiles};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};
use crate::kernel::transpose::transpose_square;
use crate::kernel::unrolling::unrolled;

/// The most columns that are read side by side. The hardware's prefetchers lose track of more.
pub const STRIP_COLUMNS: usize = 32;

/// A way to sum one strip.
pub trait Strip: 'static {
    type Mac: Mac;

    /// Adds to the sums of the first `count` columns. The others repeat the last, and their sums do not matter.
    ///
    /// # Safety
    /// The CPU must have the instruction, and the rows and columns must be readable for the steps.
    unsafe fn add<const ROWS: usize>(
        rows: [*const u8; ROWS],
        columns: &[*const u8; STRIP_COLUMNS],
        count: usize,
        steps: usize,
        sums: &mut [[<Self::Mac as Mac>::Sum; STRIP_COLUMNS]; ROWS],
        ahead: &mut Lookahead,
    );
}

impl Tiles {
    pub(super) const fn transposed<S: Strip>() -> Self {
        const fn any_width<S: Strip, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
            let tile: Option<Tile> = Some(strips::<S, ROWS>);
            if widest::<S::Mac>(ROWS) == MAX_WIDTH { [tile; _] } else { [tile, tile, None, None] }
        }
        let sizes = [
            any_width::<S, 1>(),
            any_width::<S, 2>(),
            any_width::<S, 3>(),
            any_width::<S, 4>(),
            any_width::<S, 5>(),
            any_width::<S, 6>(),
        ];
        let lanes = Groups::<<S::Mac as Mac>::Simd>::LANES;
        Self::from_sizes(lanes, sizes).prefetching([4 * lanes * MAX_WIDTH; _])
    }
}

unsafe fn strips<S: Strip, const ROWS: usize>(operands: &mut Operands, columns: Range<usize>) {
    assert!(operands.group_stride == 4 && operands.segments == [0] && operands.row_terms.is_none());
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        S::Mac::enable(
            #[inline(always)]
            move || {
                let simd = <S::Mac as Mac>::Simd::assume();
                let (right, lanes, mut ahead) =
                    (*operands.right, Groups::zero(simd).lanes().len(), operands.lookahead());
                let (rows, end) = (operands.rows.as_ptr().cast::<[_; ROWS]>().read(), columns.end.min(right.columns));
                for first in (columns.start..end).step_by(STRIP_COLUMNS) {
                    let (count, mut starts) = (STRIP_COLUMNS.min(end - first), [right.start; STRIP_COLUMNS]);
                    for index in 0..STRIP_COLUMNS {
                        starts[index] = right.start.add((first + index.min(count - 1)) * right.column_bytes);
                    }
                    let place = |row: usize, column: usize| {
                        operands.sums.add(row * operands.sums_stride + 4 * (first + column)).cast()
                    };
                    let mut sums = [[<S::Mac as Mac>::Sum::default(); STRIP_COLUMNS]; ROWS];
                    if operands.resume {
                        for row in 0..ROWS {
                            for column in (0..count).step_by(lanes) {
                                Vector::read(simd, place(row, column)).write(sums[row].as_mut_ptr().add(column));
                            }
                        }
                    }
                    S::add::<ROWS>(rows, &starts, count, operands.steps, &mut sums, &mut ahead);
                    for row in 0..ROWS {
                        for column in (0..count).step_by(lanes) {
                            Vector::read(simd, sums[row].as_ptr().add(column)).write(place(row, column));
                        }
                    }
                }
                operands.set_lookahead(&ahead);
            },
        )
    }
}

/// Takes the step of the lookahead that goes with reading as many vectors as the widest tile does.
#[inline(always)]
fn keep_ahead<S: Simd>(ahead: &mut Lookahead) {
    ahead.turn_if_due();
    ahead.fetch((MAX_WIDTH * S::BYTES).div_ceil(64));
}

/// Transposes a few squares at a time, so that each sum runs along the depth in order, as floats must.
pub struct InOrder<M, C>(PhantomData<(M, C)>);

impl<M: Mac, C: Conversion + Default + 'static> Strip for InOrder<M, C> {
    type Mac = M;

    #[inline(always)]
    unsafe fn add<const ROWS: usize>(
        rows: [*const u8; ROWS],
        columns: &[*const u8; STRIP_COLUMNS],
        count: usize,
        steps: usize,
        sums: &mut [[M::Sum; STRIP_COLUMNS]; ROWS],
        ahead: &mut Lookahead,
    ) {
        // SAFETY: the caller's promise; no vector reaches past the strip.
        unsafe {
            let (simd, lanes) = (M::Simd::assume(), Groups::<M::Simd>::LANES);
            if const { M::Simd::BYTES == 32 } {
                return add_in_registers::<M, C, ROWS>(simd, rows, columns, count, steps, sums);
            }
            let width = const { widest::<M>(ROWS) }.min(STRIP_COLUMNS / lanes);
            let mut squares = [[Groups::zero(simd); MAX_WIDTH]; 16];
            for first in (0..count).step_by(width * lanes) {
                let columns = columns.get_unchecked(first..first + width * lanes);
                for done in (0..steps).step_by(lanes) {
                    let some = lanes.min(steps - done);
                    for _ in 0..some * width / const { widest::<M>(ROWS) } {
                        keep_ahead::<M::Simd>(ahead);
                    }
                    transpose_squares::<M::Simd, C>(simd, columns, done, some, &mut squares);
                    let mut totals = [[Vector::zero(simd); MAX_WIDTH]; ROWS];
                    for row in 0..ROWS {
                        for vector in 0..width {
                            totals[row][vector] = Vector::read(simd, sums[row].as_ptr().add(first + vector * lanes));
                        }
                    }
                    for step in 0..some {
                        let right = *squares.get_unchecked(step);
                        for row in 0..ROWS {
                            let left = M::read_left(simd, rows[row].add(4 * (done + step)));
                            for vector in 0..width {
                                totals[row][vector] = M::accumulate(totals[row][vector], left, right[vector]);
                            }
                        }
                    }
                    for row in 0..ROWS {
                        for vector in 0..width {
                            totals[row][vector].write(sums[row].as_mut_ptr().add(first + vector * lanes));
                        }
                    }
                }
            }
        }
    }
}

const fn vectors_at_once(rows: usize) -> usize {
    if rows == 1 { 2 } else { 1 }
}

/// As [`InOrder`], with one square at a time, which never leaves the registers. Each column is a stream that the hardware
/// prefetches, and no more than the cache has ways are read at once, unless a single row would wait for its own sums.
#[inline(always)]
unsafe fn add_in_registers<M: Mac, C: Conversion + Default, const ROWS: usize>(
    simd: M::Simd,
    rows: [*const u8; ROWS],
    columns: &[*const u8; STRIP_COLUMNS],
    count: usize,
    steps: usize,
    sums: &mut [[M::Sum; STRIP_COLUMNS]; ROWS],
) {
    let (lanes, width) = (Groups::<M::Simd>::LANES, vectors_at_once(ROWS));
    let (group, line_steps) = (4 / size_of::<C::To>(), 16 * size_of::<C::To>() / size_of::<C::From>());
    // SAFETY: the promise made to `Strip::add`; no vector reaches past the strip.
    unsafe {
        for first in (0..count).step_by(width * lanes) {
            let (mut totals, mut done) = ([[Vector::zero(simd); ROWS]; 2], 0);
            for vector in 0..width {
                for row in 0..ROWS {
                    totals[vector][row] = Vector::read(simd, sums[row].as_ptr().add(first + vector * lanes));
                }
            }
            macro_rules! add_square {
                ($vector:expr, $done:expr, $steps:expr) => {
                    let (columns, mut square) =
                        (columns.get_unchecked(first + $vector * lanes..), [Groups::zero(simd); 16]);
                    transpose_square(
                        simd,
                        #[inline(always)]
                        |index| {
                            let source = columns.get_unchecked(index).cast::<C::From>().add($done * group);
                            C::default().read(simd, source, $steps * group)
                        },
                        #[inline(always)]
                        |step, groups| square[step] = groups,
                    );
                    for step in 0..$steps {
                        for row in 0..ROWS {
                            let left = M::read_left(simd, rows[row].add(4 * ($done + step)));
                            totals[$vector][row] = M::accumulate(totals[$vector][row], left, square[step]);
                        }
                    }
                };
            }
            while done + lanes <= steps {
                // A cache line is read to its end before other columns can evict it.
                let end = (done + line_steps).min(steps - steps % lanes);
                unrolled!(vector < vectors_at_once(ROWS) => {
                    let mut step = done;
                    while step < end {
                        add_square!(vector, step, lanes);
                        step += lanes;
                    }
                });
                done = end;
            }
            unrolled!(vector < vectors_at_once(ROWS) => {
                if done < steps {
                    add_square!(vector, done, (steps - done) % lanes);
                }
                for row in 0..ROWS {
                    totals[vector][row].write(sums[row].as_mut_ptr().add(first + vector * lanes));
                }
            });
        }
    }
}

/// Turns `steps` steps of whole vectors of columns, from the step `first`, into a step in each of `squares`.
///
/// # Safety
/// The columns must be readable for those steps, which are no more than a vector's lanes.
#[inline(always)]
unsafe fn transpose_squares<S: Simd, C: Conversion + Default>(
    simd: S,
    columns: &[*const u8],
    first: usize,
    steps: usize,
    squares: &mut [[Groups<S>; MAX_WIDTH]; 16],
) {
    simd.enable(
        #[inline(always)]
        move || {
            let (lanes, group) = (Groups::<S>::LANES, 4 / size_of::<C::To>());
            macro_rules! transpose {
                ($steps:expr) => {
                    for (vector, columns) in columns.chunks_exact(lanes).enumerate() {
                        transpose_square(
                            simd,
                            #[inline(always)]
                            // SAFETY: the caller's promise.
                            |index| unsafe {
                                C::default().read(
                                    simd,
                                    columns[index].cast::<C::From>().add(first * group),
                                    $steps * group,
                                )
                            },
                            #[inline(always)]
                            |step, groups| squares[step][vector % MAX_WIDTH] = groups,
                        );
                    }
                };
            }
            if steps == lanes {
                transpose!(lanes);
            } else {
                transpose!(steps % lanes);
            }
        },
    );
}

/// Dot products with the depth in the lanes, for integers.
#[cfg(not(target_arch = "aarch64"))]
pub struct AnyOrder<M, C>(PhantomData<(M, C)>);

#[cfg(not(target_arch = "aarch64"))]
impl<M: Mac<Sum = i32>, C: Conversion + Default + 'static> Strip for AnyOrder<M, C> {
    type Mac = M;

    #[inline(always)]
    unsafe fn add<const ROWS: usize>(
        rows: [*const u8; ROWS],
        columns: &[*const u8; STRIP_COLUMNS],
        count: usize,
        steps: usize,
        sums: &mut [[i32; STRIP_COLUMNS]; ROWS],
        ahead: &mut Lookahead,
    ) {
        // SAFETY: the caller's promise; no tile reaches past the strip.
        unsafe {
            let (simd, lanes, group) = (M::Simd::assume(), Groups::<M::Simd>::LANES, 4 / size_of::<C::To>());
            let width = const { widest::<M>(ROWS) };
            for first in (0..count).step_by(width) {
                let mut totals = [[Vector::zero(simd); MAX_WIDTH]; ROWS];
                macro_rules! add {
                    ($step:expr, $count:expr) => {
                        keep_ahead::<M::Simd>(ahead);
                        let mut right = [Vector::zero(simd); MAX_WIDTH];
                        for index in 0..width {
                            let column = columns.get_unchecked(first + index).cast::<C::From>();
                            right[index] = C::default().read(simd, column.add($step * group), $count * group);
                        }
                        for row in 0..ROWS {
                            let left = Vector::read_first(simd, rows[row].cast::<u32>().add($step), $count);
                            for index in 0..width {
                                totals[row][index] = M::accumulate(totals[row][index], left, right[index]);
                            }
                        }
                    };
                }
                let mut step = 0;
                while step + lanes <= steps {
                    add!(step, lanes);
                    step = simd.opaque(step + lanes);
                }
                if step < steps {
                    add!(step, steps - step);
                }
                for row in 0..ROWS {
                    let [a, b, c, d] = totals[row];
                    let (ac, bd) = (a.zip_low(c) + a.zip_high(c), b.zip_low(d) + b.zip_high(d));
                    // Each block of four lanes now has a part of all four sums.
                    let mut parts = ac.zip_low(bd) + ac.zip_high(bd);
                    if lanes > 4 {
                        parts = parts + parts.upper_half();
                    }
                    for index in 0..width {
                        let rest = if lanes > 8 { parts.lanes()[index + 4] } else { 0 };
                        let sum = sums[row].get_unchecked_mut(first + index);
                        *sum = sum.wrapping_add(parts.lanes()[index]).wrapping_add(rest);
                    }
                }
            }
        }
    }
}
