//! The loop that every roller shares.

use super::Job;
use std::hint::black_box;
use std::ops::Range;

use crate::isa::{Lane, Simd, Vector, prefetch};
use crate::kernel::unrolling::unrolled;
use crate::kernel::window::fold::{Element, Fold};
use crate::kernel::window::tiles::Tile;
use crate::shape::Axis;

/// A fold over windows of `K` by `K` cells, a row at a time.
pub trait Roll<S: Simd, const K: usize, const STRIDE: usize> {
    type Element: Lane;
    type Output: Lane;
    /// Outputs across a strip.
    const LANES: usize;
    /// Whether [`Self::take_padding`] changes anything.
    const PADDING_COUNTS: bool = false;
    /// What stays the same throughout a strip, and throughout a plane.
    type Strip;
    type Plane;
    /// What the windows of a strip see of one input row.
    type Row: Copy;
    /// Windows that have taken their first rows.
    type Partial: Copy;

    /// Elements that stand for padding.
    fn padding(&self, simd: S) -> Vector<S, Self::Element>;

    /// The strip's first window begins at element `first` of rows that have `width`.
    fn strip(&self, simd: S, first: isize, width: usize) -> Self::Strip;

    /// Also gives windows that have taken nothing.
    fn plane(&self, simd: S, channel: usize) -> (Self::Plane, Self::Partial);

    /// # Safety
    /// `K` elements and two vectors are readable at `source`.
    unsafe fn read(&self, simd: S, strip: &Self::Strip, source: *const Self::Element) -> Self::Row;

    fn take(plane: &Self::Plane, kernel_row: usize, partial: Self::Partial, row: Self::Row) -> Self::Partial;

    #[inline(always)]
    fn take_padding(_plane: &Self::Plane, _kernel_row: usize, partial: Self::Partial) -> Self::Partial {
        partial
    }

    /// The outputs are the first lanes.
    fn finish(plane: &Self::Plane, partial: Self::Partial) -> Vector<S, Self::Output>;
}

/// The rows of a tile. Each step down a strip takes `STRIDE` of them, and step `i` completes the tile's output row `i`.
struct Steps {
    /// The input row of the first step. It wraps if it is above the map.
    top: usize,
    /// The end of the input rows that the tile reads.
    bottom: usize,
    all: Range<isize>,
    /// The steps that meet the input.
    reading: Range<isize>,
}

impl Steps {
    #[inline(always)]
    fn new<const K: usize, const STRIDE: usize>(height: &Axis, tile: &Tile) -> Self {
        let top = (tile.first.row * STRIDE) as isize - height.pad_before as isize;
        let bottom = (top + ((tile.rows - 1) * STRIDE + K) as isize).clamp(0, height.input as isize);
        let all = 1 - K.div_ceil(STRIDE) as isize..tile.rows as isize;
        let [above, through] = [-top, bottom - top + STRIDE as isize - 1].map(|rows| rows.max(0) / STRIDE as isize);
        Self { top: top as usize, bottom: bottom as usize, reading: all.start + above..all.start + through, all }
    }
}

#[inline(always)]
pub fn roll_strips<S: Simd, F: Fold, R, const K: usize, const STRIDE: usize>(simd: S, roll: R, job: &mut Job<F>)
where
    R: Roll<S, K, STRIDE, Element = Element<F>, Output = F::Output>,
{
    // Compiles nothing for x86's baseline, where `Rolling::new` fails.
    if const { S::BYTES == 16 && S::REGISTERS == 16 } {
        unreachable!("the portable level has no rollers");
    }
    let (sweep, tile, input) = (*job.sweep, *job.tile, job.input);
    let (width, columns, outputs) = (sweep.width.input, tile.columns, tile.planes * tile.rows * tile.columns);
    let output = job.output[..outputs + R::LANES.saturating_sub(columns)].as_mut_ptr();
    let steps = Steps::new::<K, STRIDE>(&sweep.height, &tile);
    let first_row = steps.top.wrapping_add((steps.reading.start - steps.all.start) as usize * STRIDE);
    let (plane_len, readable) = (sweep.height.input * width, steps.bottom * width);
    let next_tile = if tile.rows < sweep.output_height { tile.rows * STRIDE * width } else { tile.planes * plane_len };
    let (first_plane, first_channel) =
        (input.wrapping_add(sweep.input_start(tile.first.plane)), sweep.channel_of(tile.first.plane));
    let first_copy = if sweep.multiplier == 1 { 0 } else { tile.first.plane % sweep.multiplier };
    let padding = [roll.padding(simd); 4];
    let padding = padding.as_ptr().cast();

    let mut column = 0;
    loop {
        let first = (column * STRIDE) as isize - sweep.width.pad_before as isize;
        let (strip, mut channel, mut copy) = (roll.strip(simd, first, width), first_channel, first_copy);
        let (mut source, mut target) = (first_plane.wrapping_offset(first), output.wrapping_add(column));
        for _ in 0..tile.planes {
            let (constants, empty) = roll.plane(simd, channel);
            let mut open = Open::<S, R, K, STRIDE> { constants, empty, partials: [empty; K] };
            if R::PADDING_COUNTS {
                for _ in steps.all.start..steps.reading.start {
                    open.step(None);
                }
            }
            let mut at = first_row.wrapping_mul(width);
            for step in steps.reading.clone() {
                // At stride 2, one of the two rows may be padding.
                let rows: [_; STRIDE] = std::array::from_fn(|_| {
                    let row = if STRIDE == 1 || at < readable { source.wrapping_add(at) } else { rarely(padding) };
                    at = at.wrapping_add(width);
                    row
                });
                // SAFETY: each is the padding, or one of the job's rows from less than a kernel before its start. The
                // output has the tile's rows, and room for the last to run over.
                unsafe {
                    let mut cells = [read_row(simd, &roll, &strip, rows[0], next_tile); STRIDE];
                    for phase in 1..STRIDE {
                        cells[phase] = read_row(simd, &roll, &strip, rows[phase], next_tile);
                    }
                    open.step(Some(cells));
                    if step >= 0 {
                        prefetch(target.wrapping_add(outputs).cast());
                        open.write_oldest(target);
                        target = target.wrapping_add(columns);
                    }
                }
            }
            for step in steps.reading.end..steps.all.end {
                open.step(None);
                if step >= 0 {
                    // SAFETY: as above.
                    unsafe { open.write_oldest(target) };
                    target = target.wrapping_add(columns);
                }
            }
            channel = sweep.channel_after(channel);
            (copy, source) =
                if copy + 1 == sweep.multiplier { (0, source.wrapping_add(plane_len)) } else { (copy + 1, source) };
        }
        if column + R::LANES >= columns {
            return;
        }
        column = (column + R::LANES).min(columns - R::LANES);
    }
}

/// Marks a branch as rare, so that it is predicted and the loads after it need not wait.
#[cold]
#[inline]
fn rarely<T>(value: T) -> T {
    black_box(value)
}

/// Also prefetches what lies `ahead` of the row.
///
/// # Safety
/// As for [`Roll::read`].
#[inline(always)]
unsafe fn read_row<S: Simd, R: Roll<S, K, STRIDE>, const K: usize, const STRIDE: usize>(
    simd: S,
    roll: &R,
    strip: &R::Strip,
    row: *const R::Element,
    ahead: usize,
) -> R::Row {
    for line in 0..(R::LANES * STRIDE * size_of::<R::Element>()).div_ceil(64) {
        prefetch(row.wrapping_add(ahead).cast::<u8>().wrapping_add(64 * line));
    }
    // SAFETY: the caller's promise.
    unsafe { roll.read(simd, strip, row) }
}

/// The windows of a strip that have begun and are not complete, the youngest first.
struct Open<S: Simd, R: Roll<S, K, STRIDE>, const K: usize, const STRIDE: usize> {
    constants: R::Plane,
    empty: R::Partial,
    partials: [R::Partial; K],
}

impl<S: Simd, R: Roll<S, K, STRIDE>, const K: usize, const STRIDE: usize> Open<S, R, K, STRIDE> {
    const OLDEST: usize = K.div_ceil(STRIDE) - 1;

    /// Takes the next rows, or padding, which completes the oldest windows.
    #[inline(always)]
    fn step(&mut self, rows: Option<[R::Row; STRIDE]>) {
        // Going from the oldest frees each register just before it is wanted.
        unrolled!(rank < K.div_ceil(STRIDE) => self.advance(Self::OLDEST.wrapping_sub(rank), &rows));
    }

    #[inline(always)]
    fn advance(&mut self, age: usize, rows: &Option<[R::Row; STRIDE]>) {
        let mut partial = if age == 0 { self.empty } else { self.partials[age - 1] };
        for phase in 0..STRIDE {
            let kernel_row = age * STRIDE + phase;
            if kernel_row < K {
                partial = match rows {
                    Some(rows) => R::take(&self.constants, kernel_row, partial, rows[phase]),
                    None => R::take_padding(&self.constants, kernel_row, partial),
                };
            }
        }
        self.partials[age] = partial;
    }

    /// # Safety
    /// `target` is writable for the width of a strip.
    #[inline(always)]
    unsafe fn write_oldest(&self, target: *mut R::Output) {
        let results = R::finish(&self.constants, self.partials[Self::OLDEST]);
        // SAFETY: the caller's promise.
        unsafe { target.copy_from_nonoverlapping(results.lanes().as_ptr(), R::LANES) }
    }
}
