//! The tile loop: the one loop under every matrix product.

use std::ops::Range;

use super::feed::Feed;
use super::squares;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, prefetch};

/// The most rows in a tile.
pub const MAX_ROWS: usize = 6;
/// The most vectors of columns in a tile.
pub(super) const MAX_WIDTH: usize = 4;

/// Some columns of the right operand, cut into panels in which each step follows the last at a fixed distance.
#[derive(Clone, Copy, Debug)]
pub struct Panels {
    pub start: *const u8,
    pub columns: usize,
    /// Bytes from one step to the next.
    pub step: usize,
    /// Bytes from one column of a panel to the next.
    pub column_bytes: usize,
    /// Columns in a panel: a power of two.
    pub width: usize,
    /// Bytes from one panel to the next.
    pub stride: usize,
    /// Whether bytes that are read in place change their signedness.
    pub flipped: bool,
}

impl Panels {
    /// Dense panels of 32-bit groups.
    #[inline]
    pub fn packed(start: *const u8, columns: usize, width: usize, steps: usize) -> Self {
        Self { start, columns, step: 4 * width, column_bytes: 4, width, stride: 4 * width * steps, flipped: false }
    }

    /// One panel of any width.
    #[inline]
    pub fn single(start: *const u8, columns: usize, column_bytes: usize, step: usize) -> Self {
        Self { start, columns, step, column_bytes, width: 1 << (usize::BITS - 1), stride: 0, flipped: false }
    }

    /// The first step of a column.
    #[inline(always)]
    pub fn column(&self, column: usize) -> *const u8 {
        let panel = column >> self.width.trailing_zeros();
        self.start.wrapping_add(panel * self.stride + (column & (self.width - 1)) * self.column_bytes)
    }

    #[inline]
    pub fn after_steps(self, steps: usize) -> Self {
        Self { start: self.start.wrapping_add(steps * self.step), ..self }
    }
}

/// What a row of tiles works on.
pub struct Operands<'a> {
    /// The start of each row of the left operand.
    pub rows: &'a [*const u8],
    /// Bytes from one group of a row to the next.
    pub group_stride: usize,
    /// A row may lie in pieces, at these offsets from its start, as a convolution's window does.
    pub segments: &'a [usize],
    /// Steps in each segment: at least 1.
    pub steps: usize,
    pub right: &'a Panels,
    /// The 32-bit sum of the first row and column. Whole vectors are read and written.
    pub sums: *mut u8,
    /// Bytes from one row of sums to the next.
    pub sums_stride: usize,
    /// Go on from the sums that are there, in place of zero.
    pub resume: bool,
    /// Memory that will be needed next. Each step prefetches here and moves on by `ahead_step`.
    pub ahead: *const u8,
    pub ahead_step: usize,
}

pub(super) type Tile = unsafe fn(&mut Operands, Range<usize>);

/// The tile loop for one instruction and one feed, at every size that fits the registers.
pub struct Tiles {
    /// Columns in a vector.
    pub lanes: usize,
    /// The most rows that it has tiles for.
    pub rows: usize,
    widest: [usize; MAX_ROWS],
    sizes: [[Option<Tile>; MAX_WIDTH]; MAX_ROWS],
}

impl Tiles {
    pub(super) const fn of<M: Mac, F: Feed>() -> Self {
        let sizes = [
            widths::<M, F, 1>(),
            widths::<M, F, 2>(),
            widths::<M, F, 3>(),
            widths::<M, F, 4>(),
            widths::<M, F, 5>(),
            widths::<M, F, 6>(),
        ];
        Self::from_sizes(Groups::<M::Simd>::LANES, sizes)
    }

    /// `sizes` is by rows and then by vectors of `lanes` columns, both from 1.
    pub(super) const fn from_sizes(lanes: usize, sizes: [[Option<Tile>; MAX_WIDTH]; MAX_ROWS]) -> Self {
        let (mut rows, mut widest, mut index) = (0, [0; MAX_ROWS], 0);
        while index < MAX_ROWS * MAX_WIDTH {
            let (row, width) = (index / MAX_WIDTH, index % MAX_WIDTH);
            if sizes[row][width].is_some() {
                (rows, widest[row]) = (row + 1, width + 1);
            }
            index += 1;
        }
        Self { lanes, rows, widest, sizes }
    }

    /// Columns in the widest tile for an operand with this many rows, at least 1.
    #[inline]
    pub fn width(&self, rows: usize) -> usize {
        self.widest[rows.min(self.rows) - 1] * self.lanes
    }

    /// What the columns of an operand must be a multiple of, unless the tiles may read past the last.
    #[inline]
    pub fn column_unit(&self, rows: usize) -> usize {
        if self.sizes[0][0].is_some() { self.lanes } else { self.width(rows) }
    }

    /// Sums all the columns, for `1..=self.rows` rows.
    ///
    /// # Safety
    /// The CPU must have the instruction, and the operands must be as described, in the formats of these tiles, with
    /// the columns rounded up to a whole vector.
    #[inline]
    pub unsafe fn run(&self, operands: &mut Operands) {
        let (rows, Panels { columns, width, .. }) = (operands.rows.len(), *operands.right);
        // Lanes and widths are powers of two, and a division would be felt in small products.
        let width = self.width(rows).min(width);
        let columns = (columns + self.lanes - 1) & !(self.lanes - 1);
        let whole = columns & !(width - 1);
        for (columns, width) in [(0..whole, width), (whole..columns, columns - whole)] {
            if !columns.is_empty() {
                let tile =
                    self.sizes[rows - 1][(width >> self.lanes.trailing_zeros()) - 1].expect("no tile of this size");
                // SAFETY: the caller's promise.
                unsafe { tile(operands, columns) };
            }
        }
    }
}

/// Besides the sums, a tile holds one step of the right operand, one left group and the temporaries.
pub(super) const fn widest<M: Mac>(rows: usize) -> usize {
    if (rows + 1) * MAX_WIDTH + 1 + M::TEMPORARIES <= M::Simd::REGISTERS { MAX_WIDTH } else { MAX_WIDTH / 2 }
}

const fn widths<M: Mac, F: Feed, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
    [size::<M, F, ROWS, 1>(), size::<M, F, ROWS, 2>(), size::<M, F, ROWS, 3>(), size::<M, F, ROWS, 4>()]
}

const fn size<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>() -> Option<Tile> {
    let served = match F::ONLY_WIDTH {
        Some(only) => only == WIDTH,
        None => true,
    };
    if served && WIDTH <= widest::<M>(ROWS) { Some(tiles::<M, F, ROWS, WIDTH>) } else { None }
}

unsafe fn tiles<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(
    operands: &mut Operands,
    columns: Range<usize>,
) {
    let (mut column, end) = (columns.start, columns.end);
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                while column < end {
                    tile::<M, F, ROWS, WIDTH>(M::Simd::assume(), operands, column);
                    column += WIDTH * Groups::<M::Simd>::LANES;
                }
            },
        )
    }
}

pub(super) type Sums<M, const ROWS: usize, const WIDTH: usize> =
    [[Vector<<M as Mac>::Simd, <M as Mac>::Sum>; WIDTH]; ROWS];

#[inline(always)]
unsafe fn tile<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    operands: &mut Operands,
    column: usize,
) {
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let (corner, sums_stride) = (operands.sums.add(4 * column), operands.sums_stride);
        let place = |row: usize, vector: usize| corner.add(row * sums_stride + vector * M::Simd::BYTES).cast();

        let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
        if operands.resume {
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    sums[row][vector] = Vector::read(simd, place(row, vector));
                }
            }
        }
        let sums = add_products::<M, F, ROWS, WIDTH>(simd, operands, column, sums);
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                if F::RAGGED && M::Simd::MASKS && vector + 1 == WIDTH {
                    let done = column + vector * Groups::<M::Simd>::LANES;
                    sums[row][vector].write_first(place(row, vector), operands.right.columns - done);
                } else {
                    sums[row][vector].write(place(row, vector));
                }
            }
        }
    }
}

/// Adds the products of one tile to sums in registers. The sums that `operands` has in memory are left alone.
///
/// # Safety
/// As for [`Tiles::run`], with `ROWS` rows and `WIDTH` vectors of one panel from `column`.
#[inline(always)]
pub unsafe fn add_products<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    operands: &mut Operands,
    column: usize,
    mut sums: Sums<M, ROWS, WIDTH>,
) -> Sums<M, ROWS, WIDTH> {
    // SAFETY: the caller's promise.
    unsafe {
        let Operands { group_stride, steps, mut ahead, ahead_step, .. } = *operands;
        let (rows, panels) = (operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read(), *operands.right);

        // A small tile would wait for its own last result, so alternate steps go to a second set of sums.
        let alternate = const { 2 * ROWS * WIDTH <= M::CHAINS };
        let mut other_sums = [[Vector::zero(simd); WIDTH]; ROWS];
        let mut right = panels.column(column);
        let panels = Panels { columns: panels.columns.wrapping_sub(column), ..panels };
        for &segment in operands.segments {
            let (mut offset, mut remaining) = (segment, steps);
            // With fewer rows, the zips would cost what the squares save.
            if const { M::HAS_SQUARES && ROWS >= 4 } && group_stride == 4 && steps >= squares::FEWEST_STEPS {
                squares::regroup::<M, ROWS, WIDTH>(&mut sums);
                for _ in 0..steps / 2 {
                    let next = right.add(panels.step);
                    squares::add_two_steps::<M, ROWS, WIDTH>(simd, &mut sums, &rows, offset, [right, next]);
                    prefetch(ahead);
                    (right, ahead) = (next.wrapping_add(panels.step), ahead.wrapping_add(2 * ahead_step));
                    offset = simd.opaque(offset + 8);
                }
                squares::regroup::<M, ROWS, WIDTH>(&mut sums);
                remaining %= 2;
                if remaining == 0 {
                    continue;
                }
            }
            macro_rules! step {
                ($sums:ident) => {
                    for part in 0..F::PARTS {
                        let vectors = F::read::<M::Simd, WIDTH>(simd, right, &panels, part);
                        for row in 0..ROWS {
                            let left = M::read_left(simd, rows[row].wrapping_add(offset));
                            for vector in 0..WIDTH {
                                $sums[row][vector] = M::accumulate($sums[row][vector], left, vectors[vector]);
                            }
                        }
                        offset = simd.opaque(offset + group_stride);
                    }
                    prefetch(ahead);
                    (right, ahead) = (right.wrapping_add(panels.step), ahead.wrapping_add(ahead_step));
                    remaining -= 1;
                    if remaining == 0 {
                        break;
                    }
                };
            }
            loop {
                step!(sums);
                if alternate {
                    step!(other_sums);
                }
            }
        }
        operands.ahead = ahead;

        if alternate {
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    sums[row][vector] = sums[row][vector] + other_sums[row][vector];
                }
            }
        }
        sums
    }
}
