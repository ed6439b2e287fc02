//! The tile loop: the one loop under every matrix product.

use std::ops::Range;

use super::feed::{Feed, unscramble};
use super::lookahead::{Lookahead, Turn};
use super::squares;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Lane, Simd, Vector, opaque};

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
    #[inline(always)]
    pub fn packed(start: *const u8, columns: usize, width: usize, steps: usize) -> Self {
        Self { start, columns, step: 4 * width, column_bytes: 4, width, stride: 4 * width * steps, flipped: false }
    }

    /// One panel of any width.
    #[inline(always)]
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
    /// The 32-bit sum of the first row and column. Whole vectors are read and written, unless [`Tiles::can_write`].
    pub sums: *mut u8,
    /// Bytes from one row of sums to the next.
    pub sums_stride: usize,
    /// Go on from the sums that are there, in place of zero.
    pub resume: bool,
    /// Memory that will be needed next. Each step prefetches here and moves on by `ahead_step`.
    pub ahead: *const u8,
    pub ahead_step: usize,
    pub ahead_turn: Turn,
    /// Added to each integer sum of a row. Only for tiles that [`Tiles::can_write`].
    pub row_terms: Option<&'a [i32]>,
}

impl<'a> Operands<'a> {
    /// For contiguous rows and sums that start from zero, with nothing to prefetch.
    #[inline(always)]
    pub fn new(rows: &'a [*const u8], steps: usize, right: &'a Panels, sums: *mut u8, sums_stride: usize) -> Self {
        let Lookahead { next: ahead, step: ahead_step, turn: ahead_turn } = Lookahead::idle();
        let (group_stride, segments, resume, row_terms) = (4, &[0], false, None);
        Self {
            rows,
            group_stride,
            segments,
            steps,
            right,
            sums,
            sums_stride,
            resume,
            ahead,
            ahead_step,
            ahead_turn,
            row_terms,
        }
    }

    #[inline(always)]
    pub fn lookahead(&self) -> Lookahead {
        Lookahead { next: self.ahead, step: self.ahead_step, turn: self.ahead_turn }
    }

    #[inline(always)]
    pub fn set_lookahead(&mut self, ahead: &Lookahead) {
        // These two were just stored. A wider load of them would wait for the stores of the sums as well.
        let (next, end) = (opaque(ahead.next.addr()), opaque(ahead.turn.end));
        (self.ahead, self.ahead_step) = (ahead.next.with_addr(next), ahead.step);
        self.ahead_turn = Turn { end, ..ahead.turn };
    }

    /// Moves a lookahead to where the tiles have come.
    #[inline(always)]
    pub fn advance(&self, ahead: &mut Lookahead) {
        (ahead.next, ahead.turn.end) = (self.ahead, self.ahead_turn.end);
    }
}

pub(super) type Tile = unsafe fn(&mut Operands, Range<usize>);

/// The tile loop for one instruction and one feed, at every size that fits the registers.
pub struct Tiles {
    /// Columns in a vector.
    pub lanes: usize,
    /// The most rows that it has tiles for.
    pub rows: usize,
    /// Whether they are those of this file. Others take one tile's rows at a time, and no row terms.
    general: bool,
    /// Whether the sums stop at the last column.
    masked: bool,
    /// By rows: the bytes that a step of the widest tile can prefetch.
    most_ahead: [usize; MAX_ROWS],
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
        let (mut most_ahead, mut row) = ([0; MAX_ROWS], 0);
        while row < MAX_ROWS {
            most_ahead[row] = 64 * lines_ahead::<M, F>(row + 1, widest::<M>(row + 1));
            row += 1;
        }
        Self { general: true, masked: M::Simd::MASKS, ..Self::from_sizes(Groups::<M::Simd>::LANES, sizes) }
            .prefetching(most_ahead)
    }

    pub(super) const fn prefetching(self, most_ahead: [usize; MAX_ROWS]) -> Self {
        Self { most_ahead, ..self }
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
        Self { lanes, rows, general: false, masked: false, most_ahead: [64; _], widest, sizes }
    }

    /// Columns in the widest tile for an operand with this many rows, at least 1.
    #[inline(always)]
    pub fn width(&self, rows: usize) -> usize {
        self.widest[rows.min(self.rows) - 1] * self.lanes
    }

    /// The most bytes that a step can prefetch, for an operand with this many rows.
    #[inline]
    pub fn most_ahead(&self, rows: usize) -> usize {
        self.most_ahead[rows.min(self.rows) - 1]
    }

    /// Whether they can sum into an output of this many columns, touching nothing beyond it.
    #[inline(always)]
    pub fn can_write(&self, columns: usize) -> bool {
        self.general && (self.masked || columns & (self.lanes - 1) == 0)
    }

    /// Whether panels of 32-bit groups can be handed over a few at a time.
    #[inline]
    pub fn is_general(&self) -> bool {
        self.general
    }

    /// What the columns of an operand must be a multiple of, unless the tiles may read past the last.
    #[inline]
    pub fn column_unit(&self, rows: usize) -> usize {
        if self.sizes[0][0].is_some() { self.lanes } else { self.width(rows) }
    }

    /// Sums all the columns, for any number of rows but 0. It uses up the rows of `operands`.
    ///
    /// # Safety
    /// The CPU must have the instruction, and the operands must be as described, in the formats of these tiles, with
    /// the columns rounded up to a whole vector.
    #[inline(always)]
    pub unsafe fn run(&self, operands: &mut Operands) {
        let mut rows = operands.rows;
        loop {
            // The heights are nearly equal, since a tile of one or two rows is slow.
            let (height, count) = match rows.len() {
                all @ ..=MAX_ROWS => (all, all),
                all => {
                    let tiles = all.div_ceil(MAX_ROWS);
                    let height = if all > 25 { MAX_ROWS } else { usize::from((all as u8).div_ceil(tiles as u8)) };
                    (height, if self.general { height * (all - tiles * (height - 1)) } else { height })
                }
            };
            (operands.rows, rows) = rows.split_at(count);
            // SAFETY: the caller's promise.
            unsafe { self.run_with_height(operands, height) };
            if rows.is_empty() {
                return;
            }
            operands.sums = operands.sums.wrapping_add(count * operands.sums_stride);
            operands.row_terms = operands.row_terms.map(|terms| &terms[count..]);
        }
    }

    #[inline(always)]
    unsafe fn run_with_height(&self, operands: &mut Operands, height: usize) {
        let (sizes, Panels { columns, width, .. }) = (&self.sizes[height - 1], *operands.right);
        // Lanes and widths are powers of two, and a division would be felt in small products.
        let width = (self.widest[height - 1] * self.lanes).min(width);
        let columns = (columns + self.lanes - 1) & !(self.lanes - 1);
        let whole = columns & !(width - 1);
        let tile = |width: usize| sizes[(width >> self.lanes.trailing_zeros()) - 1].expect("no tile of this size");
        // SAFETY: the caller's promise.
        unsafe {
            if whole > 0 {
                tile(width)(operands, 0..whole);
            }
            if whole < columns {
                tile(columns - whole)(operands, whole..columns);
            }
        }
    }
}

/// The cache lines that a step prefetches: as many as it reads, if memory may be what it waits for.
const fn lines_ahead<M: Mac, F: Feed>(rows: usize, width: usize) -> usize {
    let read = (width * M::Simd::BYTES).div_ceil(64);
    match F::PREFETCHES {
        true => 1,
        false if rows < MAX_ROWS || F::RAGGED => read,
        false => read.div_ceil(2),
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
        Some(only) => only == WIDTH || F::RAGGED && M::Simd::MASKS,
        None => true,
    };
    if served && WIDTH <= widest::<M>(ROWS) { Some(tiles::<M, F, ROWS, WIDTH>) } else { None }
}

unsafe fn tiles<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(
    operands: &mut Operands,
    columns: Range<usize>,
) {
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let mut row = 0;
                while row < operands.rows.len() {
                    let mut column = columns.start;
                    while column < columns.end {
                        tile::<M, F, ROWS, WIDTH>(M::Simd::assume(), operands, row, column);
                        column += WIDTH * Groups::<M::Simd>::LANES;
                    }
                    row += ROWS;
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
    first_row: usize,
    column: usize,
) {
    // SAFETY: the promises made to `Tiles::run`; `rows` has a multiple of `ROWS` entries, since that chose this tile.
    unsafe {
        macro_rules! for_each_sum {
            (|$row:ident, $vector:ident, $place:ident, $count:ident| $masked:expr, $whole:expr) => {
                let lanes = Groups::<M::Simd>::LANES;
                let $count = operands.right.columns - column - (WIDTH - 1) * lanes;
                let mut line = operands.sums.add(first_row * operands.sums_stride + 4 * column);
                for $row in 0..ROWS {
                    for $vector in 0..WIDTH {
                        let $place = line.add($vector * M::Simd::BYTES).cast();
                        if M::Simd::MASKS && $vector + 1 == WIDTH { $masked } else { $whole }
                    }
                    line = line.wrapping_add(operands.sums_stride);
                }
            };
        }
        let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
        let scrambled = const { F::SCRAMBLES && WIDTH == MAX_WIDTH };
        if operands.resume && !scrambled {
            for_each_sum!(
                |row, vector, place, count| sums[row][vector] = Vector::read_masked(simd, place, count),
                sums[row][vector] = Vector::read(simd, place)
            );
        }
        let rows = operands.rows.as_ptr().add(first_row).cast::<[*const u8; ROWS]>().read();
        let mut sums = add_steps::<M, F, ROWS, WIDTH, true>(simd, operands, rows, column, sums);
        if scrambled {
            for row in 0..ROWS {
                sums[row] = unscramble(sums[row]);
            }
            if operands.resume {
                for_each_sum!(
                    |row, vector, place, count| sums[row][vector] =
                        sums[row][vector] + Vector::read_masked(simd, place, count),
                    sums[row][vector] = sums[row][vector] + Vector::read(simd, place)
                );
            }
        }
        if let Some(terms) = operands.row_terms.filter(|_| const { M::Sum::ID == i32::ID }) {
            for row in 0..ROWS {
                let term = Vector::splat(simd, *terms.get_unchecked(first_row + row)).cast();
                for vector in 0..WIDTH {
                    sums[row][vector] = sums[row][vector] + term;
                }
            }
        }
        for_each_sum!(
            |row, vector, place, count| sums[row][vector].write_first(place, count),
            sums[row][vector].write(place)
        );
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
    sums: Sums<M, ROWS, WIDTH>,
) -> Sums<M, ROWS, WIDTH> {
    // SAFETY: the caller's promise.
    unsafe {
        const { assert!(!F::SCRAMBLES) };
        let rows = operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read();
        add_steps::<M, F, ROWS, WIDTH, false>(simd, operands, rows, column, sums)
    }
}

/// Without `FAR_AHEAD`, a step prefetches one cache line, and never turns.
#[inline(always)]
pub(super) unsafe fn add_steps<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize, const FAR_AHEAD: bool>(
    simd: M::Simd,
    operands: &mut Operands,
    rows: [*const u8; ROWS],
    column: usize,
    mut sums: Sums<M, ROWS, WIDTH>,
) -> Sums<M, ROWS, WIDTH> {
    // SAFETY: the caller's promise.
    unsafe {
        let Operands { group_stride, steps, .. } = *operands;
        let (panels, mut ahead) = (*operands.right, operands.lookahead());
        let lines = const { if FAR_AHEAD { lines_ahead::<M, F>(ROWS, WIDTH) } else { 1 } };
        let turns = const { FAR_AHEAD && !F::PREFETCHES };

        // A small tile would wait for its own last result, so alternate steps go to a second set of sums.
        let alternate = const { 2 * ROWS * WIDTH <= M::CHAINS };
        let mut other_sums = [[Vector::zero(simd); WIDTH]; ROWS];
        let mut right = panels.column(column);
        let panels = Panels { columns: panels.columns.wrapping_sub(column), ..panels };
        for &segment in operands.segments {
            let (mut offset, mut remaining) = (segment, steps);
            // With fewer rows, the zips would cost what the squares save. An odd row needs more registers.
            if const { M::HAS_SQUARES && ROWS >= 4 && (ROWS.is_multiple_of(2) || WIDTH < MAX_WIDTH) }
                && group_stride == 4
                && steps >= squares::FEWEST_STEPS
            {
                squares::regroup::<M, ROWS, WIDTH>(&mut sums);
                for _ in 0..steps / 2 {
                    if turns {
                        ahead.turn_if_due();
                    }
                    let next = right.add(panels.step);
                    squares::add_two_steps::<M, ROWS, WIDTH>(simd, &mut sums, &rows, offset, [right, next]);
                    ahead.fetch(1);
                    ahead.fetch(0);
                    right = next.wrapping_add(panels.step);
                    offset = simd.opaque(offset + 8);
                }
                squares::regroup::<M, ROWS, WIDTH>(&mut sums);
                remaining %= 2;
                if remaining == 0 {
                    continue;
                }
            }
            macro_rules! step {
                ($sums:ident, $steps:lifetime) => {
                    if turns {
                        ahead.turn_if_due();
                    }
                    for part in 0..F::PARTS {
                        // This exit is never taken. Without it the compiler reorders the additions of the parts, until
                        // the products no longer fit the registers. Nor is there room to keep a step that is cheap to read.
                        if const { F::PARTS > 1 && M::Sum::ID == i32::ID } && part > 0 {
                            offset = opaque(offset);
                            if offset == usize::MAX {
                                break $steps;
                            }
                            if F::ONLY_WIDTH.is_none() {
                                right = right.map_addr(opaque);
                            }
                        }
                        let vectors = F::read::<M::Simd, WIDTH>(simd, right, &panels, part);
                        for row in 0..ROWS {
                            let left = M::read_left(simd, rows[row].wrapping_add(offset));
                            for vector in 0..WIDTH {
                                $sums[row][vector] = M::accumulate($sums[row][vector], left, vectors[vector]);
                            }
                        }
                        offset = simd.opaque(offset + group_stride);
                    }
                    ahead.fetch(lines);
                    right = right.wrapping_add(panels.step);
                    remaining -= 1;
                    if remaining == 0 {
                        break $steps;
                    }
                };
            }
            'steps: loop {
                step!(sums, 'steps);
                if alternate {
                    step!(other_sums, 'steps);
                }
            }
        }
        operands.ahead = ahead.next;
        if turns {
            operands.ahead_turn.end = ahead.turn.end;
        }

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
