//! Writing out a plane with its padding and inserted cells. It works on bytes, so one loop serves every element.

use super::elementwise::workers_and_tasks;
use crate::error::Result;
use crate::isa::{Simd, Vector, with_simd};
use crate::shape::Axis;
use crate::threads::Threads;

/// Bytes that one shuffle can reach.
const BLOCK: usize = 16;
/// The index with which a shuffle picks no byte.
const NO_BYTE: u8 = 0x80;
/// Rows from which the C library's copy, which aligns its stores, repays its call.
const LONG_ROW_BYTES: usize = 512;

/// A plane that is not empty, and how to extend it.
pub struct Plane<'a> {
    pub input: &'a [u8],
    pub height: &'a Axis,
    pub width: &'a Axis,
    pub element_bytes: usize,
    /// Bytes in a row of the output.
    pub row_bytes: usize,
    /// The padding's value, repeated.
    pub padding: u64,
    /// The inserted cells' value, repeated.
    pub inserted: u64,
}

impl Plane<'_> {
    #[inline(always)]
    pub fn extend(&self, output: &mut [u8]) -> Result {
        let band = |first_row, band: &mut [u8]| with_simd!(|simd| self.write_rows(simd, first_row, band));
        let (workers, tasks) = workers_and_tasks(self.input.len() + output.len());
        if workers == 1 {
            band(0, output);
            return Ok(());
        }
        let rows = (output.len() / self.row_bytes).div_ceil(tasks);
        Threads::Pool
            .for_each_chunk(workers, output, rows * self.row_bytes, 0, |index, chunk, _| band(index * rows, chunk))
    }

    #[inline(always)]
    fn write_rows<S: Simd>(&self, simd: S, first_row: usize, output: &mut [u8]) {
        let Self { input, height, width, element_bytes, row_bytes, .. } = *self;
        let (padding, inserted) = (Vector::splat(simd, self.padding).cast(), Vector::splat(simd, self.inserted).cast());
        let (left, right) = (width.pad_before * element_bytes, width.pad_after * element_bytes);
        let (input_row, trailing) = (width.input * element_bytes, width.insert_last * element_bytes);
        let inner = row_bytes - left - right;
        let spreader = (inner - trailing > input_row).then(
            #[inline(always)]
            || Spreader::new(element_bytes, width.insert, inserted),
        );

        let period = height.insert.saturating_add(1);
        let bottom = height.pad_before + (height.input - 1) * period + 1 + height.insert_last;
        let rows_done =
            if first_row > height.pad_before { (first_row - height.pad_before).div_ceil(period) } else { 0 };
        let (mut source, mut source_row) = (rows_done * input_row, height.pad_before + rows_done * period);

        let mut writer = Writer { output, position: 0 };
        let mut row = first_row.max(height.pad_before);
        writer.fill(padding, ((row - first_row) * row_bytes + left).min(writer.remaining()));
        while row < bottom && writer.remaining() > 0 {
            let mut gap = inner;
            if row == source_row && source < input.len() {
                match &spreader {
                    None => writer.copy(simd, &input[source..], input_row),
                    Some(spreader) => spreader.spread(&input[source..], inner - trailing, &mut writer),
                }
                (source, source_row, gap) = (source + input_row, source_row.saturating_add(period), trailing);
            }
            writer.fill(inserted, gap);
            writer.fill(padding, (right + left).min(writer.remaining()));
            row += 1;
        }
        writer.fill(padding, writer.remaining());
    }
}

/// Fills a buffer from front to back in whole vectors: what one write spills, the next covers.
struct Writer<'a> {
    output: &'a mut [u8],
    position: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn remaining(&self) -> usize {
        self.output.len() - self.position
    }

    /// Moves on by `bytes`, storing `vector(index)` at every multiple of `pitch` among them.
    #[inline(always)]
    fn write<S: Simd>(&mut self, bytes: usize, pitch: usize, vector: impl Fn(usize) -> Vector<S, u8>) {
        let (mut index, mut position, end) = (0, self.position, self.position + bytes);
        let whole_end = end.min(self.output.len().saturating_sub(S::BYTES - 1));
        while position < whole_end {
            // SAFETY: a whole vector fits from any position before `whole_end`.
            unsafe { vector(index).write(self.output.as_mut_ptr().add(position)) };
            (index, position) = (index + 1, position + pitch);
        }
        while position < end {
            vector(index).store(&mut self.output[position..]);
            (index, position) = (index + 1, position + pitch);
        }
        self.position = end;
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, value: Vector<S, u8>, bytes: usize) {
        self.write(
            bytes,
            S::BYTES,
            #[inline(always)]
            |_| value,
        );
    }

    #[inline(always)]
    fn copy<S: Simd>(&mut self, simd: S, source: &[u8], bytes: usize) {
        if bytes < LONG_ROW_BYTES && bytes + S::BYTES <= source.len().min(self.remaining()) {
            self.write(
                bytes,
                S::BYTES,
                #[inline(always)]
                // SAFETY: the vector starts within `bytes`, and the source is a vector longer than that.
                |index| unsafe { Vector::read(simd, source.as_ptr().add(index * S::BYTES)) },
            );
        } else {
            self.output[self.position..][..bytes].copy_from_slice(&source[..bytes]);
            self.position += bytes;
        }
    }
}

/// Puts inserted cells between the elements of a row.
struct Spreader<S: Simd> {
    indices: Vector<S, u8>,
    inserted: Vector<S, u8>,
    /// The inserted cells, with zeros where elements go.
    between: Vector<S, u8>,
    /// Bytes that one vector takes from the input.
    taken: usize,
    /// Bytes that they become.
    given: usize,
}

impl<S: Simd> Spreader<S> {
    #[inline(always)]
    fn new(element_bytes: usize, insert: usize, inserted: Vector<S, u8>) -> Self {
        let (simd, pitch) = (inserted.simd(), (insert + 1) * element_bytes);
        let (mut indices, mut taken, mut given) = ([NO_BYTE; 64], 0, 0);
        while taken == 0 || (taken < BLOCK && given + pitch <= S::BYTES) {
            for byte in 0..element_bytes {
                indices[given + byte] = (taken + byte) as u8;
            }
            (taken, given) = (taken + element_bytes, given + pitch);
        }
        let indices = Vector::load(simd, &indices);
        Self { indices, inserted, between: indices.equal(Vector::splat(simd, NO_BYTE)) & inserted, taken, given }
    }

    /// Writes `bytes` of output from the start of `source`.
    #[inline(always)]
    fn spread(&self, source: &[u8], bytes: usize, writer: &mut Writer) {
        let simd = self.inserted.simd();
        if self.given > S::BYTES {
            writer.fill(self.inserted, bytes);
            writer.position -= bytes;
        }
        writer.write(
            bytes,
            self.given,
            #[inline(always)]
            |index| {
                let rest = &source[index * self.taken..];
                let block = if rest.len() >= BLOCK {
                    Vector::splat_block(simd, rest)
                } else {
                    Vector::splat_block(simd, Vector::load(simd, rest).lanes())
                };
                block.shuffle_bytes(self.indices) | self.between
            },
        );
    }
}
