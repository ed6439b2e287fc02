//! Tiles that finish an NCHW convolution's sums in registers. In a shallow layer, storing and reloading them would take as
//! long as the products.

use super::feed::Feed;
use super::tile::{MAX_ROWS, MAX_WIDTH, Operands, add_steps, widest};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Lane, Simd, Vector};
use crate::kernel::saturator::Saturator;
use crate::numeric::Saturation;

/// With this and [`MAX_ROWS`], tiles make up any even number of rows but 2. An odd number repeats one row.
const LOW: usize = 4;

/// Integer sums become `saturate(sum + term)` as bytes, and float sums `sum + term`.
pub struct Finish<'a> {
    pub outputs: *mut u8,
    /// Bytes from one row of outputs to the next.
    pub stride: usize,
    /// One for each row. Floats lie here as their bits.
    pub terms: &'a [i32],
    /// For integers.
    pub saturation: Option<Saturation>,
}

#[derive(Clone, Copy)]
pub struct FinishingTiles {
    width: usize,
    run: unsafe fn(&mut Operands, &Finish),
}

impl FinishingTiles {
    pub(super) const fn of<M: Mac, F: Feed>() -> Self {
        let vectors = widest::<M>(MAX_ROWS);
        let run = if vectors == MAX_WIDTH { run::<M, F, MAX_WIDTH> } else { run::<M, F, { MAX_WIDTH / 2 }> };
        Self { width: vectors * Groups::<M::Simd>::LANES, run }
    }

    /// Does as many of the first columns as suit the tiles, which may be none, and returns their number.
    ///
    /// # Safety
    /// As for [`Tiles::run`](super::Tiles::run), except that the sums are not used. The outputs must be writable.
    #[inline]
    pub unsafe fn run(&self, operands: &mut Operands, finish: &Finish) -> usize {
        let (rows, right) = (operands.rows.len(), operands.right);
        if rows < LOW || rows == LOW + 1 || right.width < self.width || right.columns < self.width {
            return 0;
        }
        assert!(finish.terms.len() == rows);
        // SAFETY: the caller's promise.
        unsafe { (self.run)(operands, finish) };
        right.columns & !(self.width - 1)
    }
}

unsafe fn run<M: Mac, F: Feed, const WIDTH: usize>(operands: &mut Operands, finish: &Finish) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (simd, rows, mut row) = (M::Simd::assume(), operands.rows.len(), 0);
                while row < rows {
                    if matches!(rows - row, 3 | 4 | 7 | 8) {
                        row_of_tiles::<M, F, LOW, WIDTH>(simd, operands, finish, row.min(rows - LOW));
                        row += LOW;
                    } else {
                        row_of_tiles::<M, F, MAX_ROWS, WIDTH>(simd, operands, finish, row.min(rows - MAX_ROWS));
                        row += MAX_ROWS;
                    }
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn row_of_tiles<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    operands: &mut Operands,
    finish: &Finish,
    first_row: usize,
) {
    let (width, floats) = (WIDTH * Groups::<M::Simd>::LANES, const { M::Sum::ID == f32::ID });
    let rows = *operands.rows[first_row..].first_chunk::<ROWS>().expect("too few rows");
    let terms = finish.terms[first_row..].first_chunk::<ROWS>().expect("too few terms");
    let saturation = finish.saturation.unwrap_or(Saturation { shift: 0, round: false, signed: true });
    let saturator = Saturator::new(simd, saturation);
    let (outputs, stride) = (finish.outputs.wrapping_add(first_row * finish.stride), finish.stride);
    for column in (0..operands.right.columns / width).map(|tile| tile * width) {
        let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
        // A float's term comes last, as its order of additions demands.
        for row in 0..if floats { 0 } else { ROWS } {
            sums[row] = [Vector::splat(simd, terms[row]).cast(); WIDTH];
        }
        // SAFETY: the caller's promise; the tile is within the columns.
        unsafe {
            let sums = add_steps::<M, F, ROWS, WIDTH, true>(simd, operands, rows, column, sums);
            for row in 0..ROWS {
                let line = outputs.add(row * stride);
                if floats {
                    for vector in 0..WIDTH {
                        let values = sums[row][vector] + Vector::splat(simd, terms[row]).cast();
                        values.write(line.add(4 * column + vector * M::Simd::BYTES).cast());
                    }
                } else {
                    let [a, b, c, d] = [sums[row][0], sums[row][1], sums[row][2 % WIDTH], sums[row][3 % WIDTH]];
                    let bytes = saturator.packed_bytes([a.cast(), b.cast(), c.cast(), d.cast()]).in_order::<4>();
                    line.add(column).copy_from_nonoverlapping(bytes.lanes().as_ptr().cast(), width);
                }
            }
        }
    }
}
