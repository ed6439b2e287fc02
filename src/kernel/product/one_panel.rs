//! Tiles for signed bytes by one narrow panel of signed bytes that comes from far away.
//!
//! They prefetch as many lines as they read, and can write finished sums anywhere. With so few columns, a second pass over
//! the sums or a tile of one or two rows would be felt, so they also go up to eight rows.

use super::Format;
use super::feed::Streamed;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Level, Simd, Vector, opaque, prefetch};

pub const MOST_ROWS: usize = 8;
pub const STEP_UNIT: usize = 4;
/// The two widths of tile, in vectors.
const NARROW: usize = 2;
const WIDE: usize = 4;

/// Rows of 32-bit sums.
#[derive(Clone, Copy)]
pub struct SumRows {
    pub start: *mut i32,
    /// In sums.
    pub stride: usize,
}

/// What a row of tiles works on.
pub struct PanelOperands<'a> {
    pub rows: &'a [*const u8],
    /// A multiple of [`STEP_UNIT`], and not 0.
    pub steps: usize,
    pub right: *const u8,
    /// A multiple of the tiles' width.
    pub columns: usize,
    /// Sums to go on from, in place of zero.
    pub earlier: Option<SumRows>,
    pub target: SumRows,
    /// If these are the last steps: 128 times the sum of each whole column, at any address.
    pub column_sums: Option<*const i32>,
    /// Memory that will be needed later. Each step prefetches its own size here, and moves on by `ahead_step`.
    pub ahead: *const u8,
    pub ahead_step: usize,
}

type Tile = unsafe fn(&mut PanelOperands);

/// The tiles of one width.
pub struct PanelTiles {
    pub columns: usize,
    /// The most that they have.
    pub rows: usize,
    by_rows: [Option<Tile>; MOST_ROWS],
}

impl PanelTiles {
    const fn of<M: Mac<Sum = i32>, const BYTES: u8, const WIDTH: usize>() -> Self {
        const fn tile<M: Mac<Sum = i32>, const BYTES: u8, const ROWS: usize, const WIDTH: usize>() -> Option<Tile> {
            if ROWS <= most_rows::<M>(WIDTH) { Some(sweep::<M, BYTES, ROWS, WIDTH>) } else { None }
        }
        macro_rules! tiles {
            ($($rows:literal)*) => { [$(tile::<M, BYTES, $rows, WIDTH>()),*] };
        }
        Self {
            columns: WIDTH * Groups::<M::Simd>::LANES,
            rows: most_rows::<M>(WIDTH),
            by_rows: tiles!(1 2 3 4 5 6 7 8),
        }
    }

    /// # Safety
    /// The CPU must have the instruction, and the operands must be as described, for `1..=self.rows` rows.
    #[inline]
    pub unsafe fn run(&self, operands: &mut PanelOperands) {
        // SAFETY: the caller's promise.
        unsafe { self.by_rows[operands.rows.len() - 1].expect("no tile of this size")(operands) }
    }
}

/// Besides the sums, a tile holds one step of the right operand, one left group and the temporaries.
const fn most_rows<M: Mac>(width: usize) -> usize {
    let rows = (M::Simd::REGISTERS - width - 1 - M::TEMPORARIES) / width;
    if rows < MOST_ROWS { rows } else { MOST_ROWS }
}

/// How an instruction takes the bytes: as they are,
#[cfg(target_arch = "aarch64")]
const SIGNED: u8 = 0;
/// with 128 added to the left ones,
const RAISED: u8 = 1;
/// or widened, first the even ones of each four and then the odd ones.
const WIDENED: u8 = 2;

pub struct PanelKernel {
    pub level: Level,
    pub left: Format,
    narrow: PanelTiles,
    wide: PanelTiles,
}

impl PanelKernel {
    const fn new<M: Mac<Sum = i32>, const BYTES: u8>(level: Level) -> Self {
        let left = if BYTES == WIDENED { Format::I16EvenOdd } else { Format::I8 };
        Self { level, left, narrow: PanelTiles::of::<M, BYTES, NARROW>(), wide: PanelTiles::of::<M, BYTES, WIDE>() }
    }

    /// The best that may run at `level`.
    #[inline]
    pub fn best(level: Level) -> &'static Self {
        KERNELS.iter().find(|kernel| kernel.level <= level && kernel.level.is_available()).expect("no portable kernel")
    }

    /// The better tiles for a product of this size, if any cover its columns.
    #[inline]
    pub fn tiles(&self, rows: usize, columns: usize) -> Option<&PanelTiles> {
        let Self { narrow, wide, .. } = self;
        let covers = |tiles: &PanelTiles| columns & (tiles.columns - 1) == 0;
        let larger = rows.min(wide.rows) * WIDE >= rows.min(narrow.rows) * NARROW;
        if larger && covers(wide) { Some(wide) } else { covers(narrow).then_some(narrow) }
    }
}

#[cfg(not(target_arch = "aarch64"))]
const PORTABLE: PanelKernel =
    PanelKernel::new::<crate::isa::mac::WordPairs<crate::isa::native::Baseline>, WIDENED>(Level::Portable);

/// AVX2 alone has loops of its own, which need no tiles.
#[cfg(target_arch = "x86_64")]
static KERNELS: &[PanelKernel] = {
    use crate::isa::mac::WordPairs;
    use crate::isa::native::vnni::{LEFT_RAISED, Vnni};
    use crate::isa::native::{Avx2, Avx512};
    &[
        PanelKernel::new::<Vnni<Avx512, LEFT_RAISED>, RAISED>(Level::Avx512Vnni),
        PanelKernel::new::<WordPairs<Avx512>, WIDENED>(Level::Avx512),
        PanelKernel::new::<Vnni<Avx2, LEFT_RAISED>, RAISED>(Level::AvxVnni),
        PORTABLE,
    ]
};

#[cfg(target_arch = "aarch64")]
static KERNELS: &[PanelKernel] = {
    use crate::isa::native::{dot::Dot, long::Long};
    &[PanelKernel::new::<Dot<i8, i8>, SIGNED>(Level::DotProd), PanelKernel::new::<Long<i8>, SIGNED>(Level::Portable)]
};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static KERNELS: &[PanelKernel] = &[PORTABLE];

unsafe fn sweep<M: Mac<Sum = i32>, const BYTES: u8, const ROWS: usize, const WIDTH: usize>(
    operands: &mut PanelOperands,
) {
    // SAFETY: the promises made to `PanelTiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let mut column = 0;
                while column < operands.columns {
                    tile::<M, BYTES, ROWS, WIDTH>(M::Simd::assume(), operands, column);
                    column += WIDTH * Groups::<M::Simd>::LANES;
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn tile<M: Mac<Sum = i32>, const BYTES: u8, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    operands: &mut PanelOperands,
    column: usize,
) {
    let (lanes, widened) = (Groups::<M::Simd>::LANES, BYTES == WIDENED);
    let place =
        |rows: SumRows, row: usize, vector: usize| rows.start.wrapping_add(row * rows.stride + column + vector * lanes);
    // SAFETY: the promises made to `PanelTiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let PanelOperands { steps, columns, mut ahead, ahead_step, .. } = *operands;
        let rows = operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read();
        // A small tile would wait for its own last result, so alternate steps go to a second set of sums.
        let alternate = const { ROWS * WIDTH < M::CHAINS && (2 * ROWS + 1) * WIDTH + 2 <= M::Simd::REGISTERS };
        let mut sums = [[[Vector::zero(simd); WIDTH]; ROWS]; 2];
        if let Some(earlier) = operands.earlier {
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    sums[0][row][vector] = Vector::read(simd, place(earlier, row, vector));
                }
            }
        }

        let (mut right, mut offset, end) = (operands.right.add(4 * column), 0, steps * if widened { 8 } else { 4 });
        macro_rules! turn {
            ($turn:literal) => {
                let mut vectors = [Vector::zero(simd); WIDTH];
                for vector in 0..WIDTH {
                    let pairs = Vector::<_, i16>::read(simd, right.add(vector * M::Simd::BYTES).cast());
                    vectors[vector] =
                        if widened { (if $turn == 0 { pairs << 8 } else { pairs }) >> 8 } else { pairs }.cast();
                }
                let sums = &mut sums[if alternate { $turn } else { 0 }];
                for row in 0..ROWS {
                    let left = M::read_left(simd, rows[row].add(offset));
                    for vector in 0..WIDTH {
                        sums[row][vector] = M::accumulate(sums[row][vector], left, vectors[vector]);
                    }
                }
                if widened && $turn == 0 {
                    right = right.map_addr(opaque);
                } else {
                    (0..WIDTH * M::Simd::BYTES).step_by(64).for_each(|line| prefetch(ahead.wrapping_add(line)));
                    (right, ahead) = (right.wrapping_add(4 * columns), ahead.wrapping_add(ahead_step));
                }
                offset += 4;
            };
        }
        loop {
            turn!(0);
            if BYTES == RAISED {
                turn!(1);
                turn!(0);
                Streamed::prefetch_page(ahead);
            } else if opaque(offset) == end {
                // It is never taken, but keeps the compiler from merging two turns, for which it has no registers.
                break;
            }
            turn!(1);
            offset = opaque(offset);
            if offset == end {
                break;
            }
        }
        operands.ahead = ahead;

        for vector in 0..WIDTH {
            let excess = match operands.column_sums {
                Some(sums) if BYTES == RAISED => Vector::read(simd, sums.wrapping_add(column + vector * lanes)),
                _ => Vector::zero(simd),
            };
            for row in 0..ROWS {
                sums[0][row][vector] = sums[0][row][vector] + sums[1][row][vector] - excess;
            }
        }
        let target = operands.target;
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                sums[0][row][vector].write(place(target, row, vector));
            }
        }
    }
}
