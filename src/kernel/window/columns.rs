//! Sums several planes at once, in order, by giving each a lane.

use std::mem::MaybeUninit;

use super::direct::GROUP;
use crate::isa::{Simd, Vector};
use crate::kernel::transpose::{transpose_blocks, transpose_square};

/// Adds the first `count` columns of a square to the first sum, in order, or by turns to both if they `alternate`.
#[inline(always)]
pub fn add_columns<S: Simd>(
    simd: S,
    rows: [Vector<S, f32>; GROUP],
    count: usize,
    alternate: bool,
    sums: [&mut Vector<S, f32>; 2],
) {
    let (lanes, mut rows) = (Vector::<S, f32>::LANES, rows);
    if count < lanes {
        let mask = Vector::first_lanes(simd, count);
        for row in 0..lanes {
            rows[row] = rows[row] & mask;
        }
    }
    if lanes > 4 && count <= 4 {
        let columns = transpose_blocks(
            simd,
            #[inline(always)]
            |row| first_blocks(&rows, row),
        );
        return add_in_order(&columns[..4], alternate, sums);
    }
    let mut columns = rows;
    transpose_square(
        simd,
        #[inline(always)]
        |row| rows[row],
        #[inline(always)]
        |index, column| columns[index] = column,
    );
    add_in_order(&columns[..lanes], alternate, sums)
}

/// The first block of every fourth row, from `row`.
#[inline(always)]
fn first_blocks<S: Simd>(rows: &[Vector<S, f32>; GROUP], row: usize) -> Vector<S, f32> {
    let [low, _] = rows[row].zip_blocks(rows[row + 4]);
    if const { S::BYTES == 64 } { low.join_lower_halves(rows[row + 8].zip_blocks(rows[row + 12])[0]) } else { low }
}

#[inline(always)]
fn add_in_order<S: Simd>(columns: &[Vector<S, f32>], alternate: bool, [next, other]: [&mut Vector<S, f32>; 2]) {
    if alternate {
        for pair in 0..columns.len() / 2 {
            (*next, *other) = (*next + columns[2 * pair], *other + columns[2 * pair + 1]);
        }
    } else {
        for column in 0..columns.len() {
            *next = *next + columns[column];
        }
    }
}

pub type Spare = MaybeUninit<[[f32; GROUP]; GROUP]>;

/// Places in an array, at each of which a whole vector can be read.
pub struct Scattered<'a> {
    origin: *const f32,
    starts: &'a [usize],
}

impl<'a> Scattered<'a> {
    /// The places are `at` elements past the `starts`, of which `last` is the greatest. Near the end of the array, they are
    /// copied to `spare`.
    #[inline(always)]
    pub fn new(all: &'a [f32], starts: &'a [usize], last: usize, at: usize, spare: &'a mut Spare) -> Self {
        const ROWS: [usize; GROUP] = [0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240];
        if last + at + GROUP <= all.len() {
            Self { origin: all[at..].as_ptr(), starts }
        } else {
            Self { origin: copy_rows(&all[at..], starts, spare), starts: &ROWS[..starts.len()] }
        }
    }

    #[inline(always)]
    pub fn start(&self, index: usize) -> *const f32 {
        self.origin.wrapping_add(self.starts[index])
    }

    #[inline(always)]
    pub fn read<S: Simd>(&self, simd: S, index: usize) -> Vector<S, f32> {
        // SAFETY: `new` has seen to it.
        unsafe { Vector::read(simd, self.start(index)) }
    }
}

#[cold]
#[inline(never)]
fn copy_rows(all: &[f32], starts: &[usize], spare: &mut Spare) -> *const f32 {
    let rows = spare.write([[0.0; GROUP]; GROUP]);
    for (row, &start) in rows.iter_mut().zip(starts) {
        match all[start..].first_chunk() {
            Some(whole) => *row = *whole,
            None => row[..all.len() - start].copy_from_slice(&all[start..]),
        }
    }
    rows.as_ptr().cast()
}
