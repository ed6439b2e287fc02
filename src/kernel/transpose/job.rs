//! One transposition, as its routes see it: addresses, pieces of the source, and threads.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use super::{LINE, Shape};
use crate::error::Result;
use crate::isa::prefetch;
use crate::threads::Threads;

/// Bytes of both matrices from which they no longer fit one core's caches: other cores begin to pay.
const THREADED_BYTES: usize = 1 << 20;
/// Below this they are likely to be in the shared cache, from which prefetching costs more than it saves.
const PREFETCHED_BYTES: usize = 8 << 20;
/// Roughly what one core transposes to and from the shared cache.
const BYTES_PER_NANO: u64 = 32;
const TASKS_PER_WORKER: usize = 8;

/// A rectangle of the source.
#[derive(Clone, Copy)]
pub struct Piece {
    pub row: usize,
    pub column: usize,
    pub rows: usize,
    pub columns: usize,
}

/// Converts a piece into dense rows, and meanwhile fetches as many bytes ahead as it reads.
pub type Convert<'a> = dyn Fn(Piece, &mut [u8], &mut Lookahead) + Sync + 'a;

pub struct Job<'a> {
    pub shape: Shape,
    /// Bytes in an element of the target.
    pub size: usize,
    pub source_size: usize,
    /// Bytes from row to row.
    pub source_pitch: usize,
    pub target_pitch: usize,
    /// Bytes read and written in all.
    pub bytes: usize,
    pub convert: Option<&'a Convert<'a>>,
    source: *const u8,
    target: *mut u8,
    threads: Threads<'a>,
    borrows: PhantomData<(&'a [u8], &'a mut [u8])>,
}

// SAFETY: the target is reached only through raw pointers, and tasks write parts of it that lie apart.
unsafe impl Sync for Job<'_> {}

impl<'a> Job<'a> {
    /// # Panics
    /// If the shape is empty or does not fit the buffers.
    #[inline]
    pub fn new(
        shape: Shape,
        (source, source_size): (&'a [u8], usize),
        convert: Option<&'a Convert<'a>>,
        (target, size): (&'a mut [u8], usize),
        threads: Threads<'a>,
    ) -> Self {
        let fits = |rows: usize, length: usize, stride: usize, size: usize, bytes: usize| {
            let elements = (rows - 1).saturating_mul(stride).saturating_add(length);
            length <= stride && elements.saturating_mul(size) <= bytes
        };
        assert!(matches!(size, 1 | 2 | 4 | 8) && (convert.is_some() || source_size == size));
        assert!(fits(shape.rows, shape.columns, shape.source_stride, source_size, source.len()));
        assert!(fits(shape.columns, shape.rows, shape.target_stride, size, target.len()));
        Self {
            shape,
            size,
            source_size,
            source_pitch: shape.source_stride * source_size,
            target_pitch: shape.target_stride * size,
            bytes: shape.rows * shape.columns * (source_size + size),
            convert,
            source: source.as_ptr(),
            target: target.as_mut_ptr(),
            threads,
            borrows: PhantomData,
        }
    }

    #[inline(always)]
    pub fn source_at(&self, row: usize, column: usize) -> *const u8 {
        self.source.wrapping_add(row * self.source_pitch + column * self.source_size)
    }

    /// Where the source's element at this place goes.
    #[inline(always)]
    pub fn target_at(&self, row: usize, column: usize) -> *mut u8 {
        self.target.wrapping_add(column * self.target_pitch + row * self.size)
    }

    /// Covers `0..units` with disjoint calls of `task(range, scratch)`, on several threads if that pays.
    #[inline(always)]
    pub fn share(&self, units: usize, scratch_bytes: usize, task: impl Fn(Range<usize>, &mut [u8]) + Sync) -> Result {
        let workers =
            if self.bytes >= THREADED_BYTES { self.threads.workers_for(self.bytes as u64 / BYTES_PER_NANO) } else { 1 };
        let (tasks, length) = if workers == 1 {
            (1, units)
        } else {
            let length = units.div_ceil(workers * TASKS_PER_WORKER);
            (units.div_ceil(length), length)
        };
        self.threads.for_each(workers, tasks, scratch_bytes, |index, scratch| {
            task(index * length..units.min((index + 1) * length), scratch);
        })
    }

    /// What fetches a piece, if the source is far enough away to need that.
    #[inline(always)]
    pub fn lookahead(&self, piece: Piece) -> Lookahead {
        if self.bytes < PREFETCHED_BYTES {
            return Lookahead::NONE;
        }
        // Where lines straddle pieces, a row's first came with the piece before. So aim at the ends of lines.
        let row = self.source_at(piece.row, piece.column).wrapping_add(LINE - 1);
        Lookahead {
            row,
            offset: 0,
            width: piece.columns * self.source_size,
            pitch: self.source_pitch,
            rows: piece.rows,
        }
    }
}

/// Prefetches the piece that comes next a little at a time, row by row: the order that memory delivers fastest.
#[derive(Clone, Copy)]
pub struct Lookahead {
    row: *const u8,
    offset: usize,
    width: usize,
    pitch: usize,
    rows: usize,
}

impl Lookahead {
    pub const NONE: Self = Self { row: ptr::null(), offset: 0, width: 0, pitch: 0, rows: 0 };

    #[inline(always)]
    pub fn fetch(&mut self, bytes: usize) {
        for _ in 0..bytes.div_ceil(LINE) {
            if self.rows == 0 {
                return;
            }
            prefetch(self.row.wrapping_add(self.offset));
            self.offset += LINE;
            if self.offset >= self.width {
                (self.row, self.offset, self.rows) = (self.row.wrapping_add(self.pitch), 0, self.rows - 1);
            }
        }
    }
}
