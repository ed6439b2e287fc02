//! The one epilogue of prepared layers. It takes sums while they are still in registers.
//!
//! Every product and sum is rounded on its own, so that quantised results are the same on every CPU.

use std::marker::PhantomData;
use std::ptr;

use super::{Residual, Rounding};
use crate::isa::{Lane, Simd, Vector, opaque, prefetch};
use crate::kernel::unrolling::{for_whole_or_part, rarely, unrolled, write_bytes};
use crate::operand::Operand;

/// What each channel needs. The slices are equally long, or empty, and go on for [`Self::SLACK`] past the last one.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// What an integer sum starts from.
    pub starts: &'a [i32],
    pub biases: &'a [f32],
    /// For integer sums.
    pub multipliers: &'a [f32],
}

impl Terms<'_> {
    /// The lanes of the widest vector.
    pub const SLACK: usize = 16;
}

/// What all channels have in common. Only `range` applies to float sums, and only the rest to integer ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stages {
    pub range: [f32; 2],
    /// False if every bias is part of its sum's start.
    pub adds_biases: bool,
    /// Whether a value could be too large for [`Rounding`].
    pub caps: bool,
    pub residual: Residual,
    pub rounding: Rounding,
}

/// The outputs of a tile, in elements from the first of the tensor.
#[derive(Clone, Copy)]
pub struct Place {
    pub offset: usize,
    /// From one row to the next.
    pub stride: usize,
    pub rows: usize,
    pub columns: usize,
}

/// Which channels the lanes of a tile belong to.
pub trait Channels: Copy {
    /// # Safety
    /// `terms` must be readable at those channels.
    unsafe fn read<S: Simd, T: Lane>(self, simd: S, terms: *const T, vector: usize) -> Vector<S, T>;
}

/// The first of the channels that follow each other along the columns, as in NHWC.
#[derive(Clone, Copy)]
pub struct AlongColumns(pub usize);

impl Channels for AlongColumns {
    #[inline(always)]
    unsafe fn read<S: Simd, T: Lane>(self, simd: S, terms: *const T, vector: usize) -> Vector<S, T> {
        // SAFETY: the caller's promise.
        unsafe { Vector::read(simd, terms.add(self.0 + vector * Vector::<S, T>::LANES)) }
    }
}

/// The one channel of a tile whose columns are pixels, as in NCHW.
#[derive(Clone, Copy)]
pub struct AlongRows(pub usize);

impl Channels for AlongRows {
    #[inline(always)]
    unsafe fn read<S: Simd, T: Lane>(self, simd: S, terms: *const T, _: usize) -> Vector<S, T> {
        // SAFETY: the caller's promise.
        Vector::splat(simd, unsafe { *terms.add(self.0) })
    }
}

/// The epilogue of one call: where its sums go, and what happens to them on the way.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    terms: Terms<'a>,
    stages: Stages,
    output: *mut u8,
    bytes: usize,
    /// Null if there is none.
    residual: *const u8,
    residual_is_apart: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: only unsafe methods reach the output, and their callers answer for the parts that they write.
unsafe impl Sync for Sink<'_> {}

/// Replaces each vector of a tile.
macro_rules! update {
    ($tile:ident, |$row:pat_param, $vector:pat_param, $value:pat_param| $result:expr) => {
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                let ($row, $vector, $value) = (row, vector, $tile[row][vector]);
                $tile[row][vector] = $result;
            }
        }
    };
}

impl<'a> Sink<'a> {
    /// # Panics
    /// If the residual is not as long as the output.
    #[inline]
    pub fn new(terms: Terms<'a>, stages: Stages, residual: Option<Operand<'a, u8>>, output: &'a mut [u8]) -> Self {
        let (bytes, output) = (output.len(), output.as_mut_ptr());
        let residual_is_apart = matches!(residual, Some(Operand::Slice(_)));
        let residual = residual.map_or(ptr::null(), |residual| match residual {
            Operand::Slice(residual) => residual[..bytes].as_ptr(),
            Operand::Output => output,
        });
        Self { terms, stages, output, bytes, residual, residual_is_apart, borrow: PhantomData }
    }

    /// Whether it has the terms of so many channels, and room for so many bytes.
    #[inline]
    pub fn covers(&self, channels: usize, bytes: usize) -> bool {
        channels + Terms::SLACK <= self.terms.biases.len() && bytes <= self.bytes
    }

    /// What the sums of a row start from.
    ///
    /// # Safety
    /// Each vector starts at a channel of the layer, whose sums are of type `T`.
    #[inline(always)]
    pub unsafe fn starts<S: Simd, T: Lane, const WIDTH: usize>(
        &self,
        simd: S,
        channels: impl Channels,
    ) -> [Vector<S, T>; WIDTH] {
        let mut sums = [Vector::zero(simd); WIDTH];
        if T::ID == i32::ID {
            for vector in 0..WIDTH {
                // SAFETY: the caller's promise, and the slack.
                sums[vector] = unsafe { channels.read(simd, self.terms.starts.as_ptr(), vector) }.cast();
            }
        }
        sums
    }

    /// Asks for rows that will be finished soon, which start so far from `first`. They may lie outside the output.
    #[inline(always)]
    pub fn prefetch<S: Simd, T: Lane, const WIDTH: usize>(&self, first: usize, rows: impl AsRef<[usize]>) {
        let size = if T::ID == f32::ID { 4 } else { 1 };
        let ask = |tensor: *const u8| {
            // Otherwise the compiler adds `first` to each row.
            let tensor = tensor.with_addr(opaque(tensor.addr().wrapping_add(first * size)));
            for row in rows.as_ref() {
                for line in 0..(WIDTH * S::BYTES / 4 * size).div_ceil(64) {
                    prefetch(tensor.wrapping_add(row * size + 64 * line));
                }
            }
        };
        ask(self.output);
        if rarely(self.residual_is_apart) {
            ask(self.residual);
        }
    }

    /// Turns sums that began with [`Self::starts`] into outputs: floats from f32, and bytes from i32. `WIDTH` is at most 4.
    ///
    /// Each optional stage goes over the whole tile, so a tile pays for one branch and the code is not multiplied.
    ///
    /// # Safety
    /// As for `starts`. The place is inside the output, and nothing else uses it meanwhile. It is no larger than the tile,
    /// and with floats it reaches into the last vector.
    #[inline(always)]
    pub unsafe fn finish<S: Simd, T: Lane, const ROWS: usize, const WIDTH: usize>(
        &self,
        sums: [[Vector<S, T>; WIDTH]; ROWS],
        channels: impl Channels,
        place: Place,
    ) {
        // Rows of the tile that are not in the place read the residual of the last one that is.
        let offsets = std::array::from_fn(|row| place.offset + row.min(place.rows - 1) * place.stride);
        // SAFETY: the caller's promise.
        unsafe { self.finish_rows(sums, channels, offsets, place.rows, place.columns) }
    }

    /// As [`Self::finish`], for rows that start anywhere. Only the first `rows` are written.
    ///
    /// # Safety
    /// As for `finish`, with each of the offsets.
    #[inline(always)]
    pub unsafe fn finish_rows<S: Simd, T: Lane, const ROWS: usize, const WIDTH: usize>(
        &self,
        sums: [[Vector<S, T>; WIDTH]; ROWS],
        channels: impl Channels,
        offsets: [usize; ROWS],
        rows: usize,
        columns: usize,
    ) {
        let mut values = [[sums[0][0].cast(); WIDTH]; ROWS];
        // SAFETY: the caller's promise.
        unsafe {
            if const { T::ID == f32::ID } {
                update!(values, |row, vector, _| sums[row][vector].cast());
                self.finish_floats(values, channels, offsets, rows, columns);
            } else {
                update!(values, |row, vector, _| sums[row][vector].cast::<i32>().to_f32());
                self.finish_integers(values, channels, offsets, rows, columns);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish_floats<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        mut values: [[Vector<S, f32>; WIDTH]; ROWS],
        channels: impl Channels,
        offsets: [usize; ROWS],
        rows: usize,
        columns: usize,
    ) {
        let (simd, lanes) = (values[0][0].simd(), Vector::<S, f32>::LANES);
        let (output, residual) = (self.output.cast::<f32>(), self.residual.cast::<f32>());
        let in_last = columns - (WIDTH - 1) * lanes;
        let count = |vector: usize, last: usize| if vector + 1 < WIDTH { lanes } else { last };
        // SAFETY: the caller's promise; the residual is as large as the output.
        unsafe {
            update!(values, |_, vector, value| value + channels.read(simd, self.terms.biases.as_ptr(), vector));
            if !residual.is_null() {
                for_whole_or_part!(in_last, lanes, |last| unrolled!(row < ROWS => {
                    for vector in 0..WIDTH {
                        let source = residual.add(offsets[row] + vector * lanes);
                        let added = Vector::read_first(simd, source, count(vector, last));
                        values[row][vector] = values[row][vector] + added;
                    }
                }));
            }
            let [lowest, highest] = self.stages.range;
            // This order of operands lets a NaN through.
            update!(values, |_, _, value| Vector::splat(simd, highest).min(Vector::splat(simd, lowest).max(value)));
            for_whole_or_part!(in_last, lanes, |last| unrolled!(row < ROWS => {
                for vector in 0..WIDTH {
                    if row < rows {
                        values[row][vector].write_first(output.add(offsets[row] + vector * lanes), count(vector, last));
                    }
                }
            }));
        }
    }

    /// The sums have become floats already.
    #[inline(always)]
    unsafe fn finish_integers<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        mut values: [[Vector<S, f32>; WIDTH]; ROWS],
        channels: impl Channels,
        offsets: [usize; ROWS],
        rows: usize,
        columns: usize,
    ) {
        let (simd, Self { terms, stages, .. }) = (values[0][0].simd(), self);
        let whole = const { (WIDTH * S::BYTES / 4).next_power_of_two() };
        // SAFETY: the caller's promise; the residual is as large as the output.
        unsafe {
            if rarely(stages.adds_biases) {
                update!(values, |_, vector, value| value + channels.read(simd, terms.biases.as_ptr(), vector));
            }
            update!(values, |_, vector, value| value * channels.read(simd, terms.multipliers.as_ptr(), vector));
            if rarely(!self.residual.is_null()) {
                let lanes = Vector::<S, u32>::LANES;
                for_whole_or_part!(columns, WIDTH * lanes, |count| unrolled!(row < ROWS => {
                    unrolled!(vector < WIDTH => {
                        let source = self.residual.wrapping_add(offsets[row] + vector * lanes);
                        let bytes = Vector::read_widened(simd, source, count.saturating_sub(vector * lanes));
                        values[row][vector] = values[row][vector] + stages.residual.steps(bytes);
                    });
                }));
            }
            if rarely(stages.caps) {
                update!(values, |_, _, value| value.min(Vector::splat(simd, Rounding::FAR)));
            }
            let (output, together) = (self.output, S::BYTES / whole);
            if const { ROWS > 1 && WIDTH <= 2 } && columns >= whole {
                // Narrow rows are packed side by side.
                let mut joined = [[values[0][0]; 4]; ROWS];
                for index in 0..(ROWS * WIDTH).next_multiple_of(4) {
                    // The last vector is filled up with copies, which cost nothing.
                    let source = if index < ROWS * WIDTH {
                        index
                    } else {
                        index / 4 * 4 + index % 2 % (ROWS * WIDTH % 4).max(1)
                    };
                    joined[index / 4][index % 4] = values[source / WIDTH][source % WIDTH];
                }
                let bytes = stages.rounding.packed_rows(joined);
                unrolled!(row < ROWS => {
                    if row < rows {
                        let bytes = bytes[row / together].in_order::<4>();
                        let own = bytes.lanes()[row % together * whole..].as_ptr();
                        output.add(offsets[row]).copy_from_nonoverlapping(own, whole);
                    }
                });
                return;
            }
            let bytes = stages.rounding.packed_rows(values);
            for_whole_or_part!(columns, whole, |count| unrolled!(row < ROWS => {
                if row < rows {
                    write_bytes(bytes[row].in_order::<4>(), output.add(offsets[row]), count, whole);
                }
            }));
        }
    }
}
