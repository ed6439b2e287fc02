//! Dense tiles for narrow groups, side by side: each vector of a tile reads its own part of the windows.
//!
//! A vector usually has one group. One of floats may have several, each with as many inputs as outputs: it then loads all
//! their inputs, and each lane picks one of its own group's, so that no NaN crosses between them.

use std::ptr;

use super::DenseTiles;
use super::sink::AlongColumns;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Lane, Simd, Vector, opaque};

/// Vectors in a row of a tile. The compiler loads all the inputs of a step first, so more would spill the sums.
pub const VECTORS_ABREAST: usize = 2;
static LANE_NUMBERS: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// # Safety
/// As for dense tiles. Panels have whole vectors, which share their input equally. For floats, `steps` divides the lanes.
pub(super) unsafe fn run<M: Mac, const ROWS: usize>(tiles: &mut DenseTiles) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || match const { M::Sum::ID == f32::ID } && tiles.steps < Groups::<M::Simd>::LANES {
                true => run_with::<M, ROWS, VECTORS_ABREAST, true>(M::Simd::assume(), tiles),
                false => run_with::<M, ROWS, VECTORS_ABREAST, false>(M::Simd::assume(), tiles),
            },
        )
    }
}

#[inline(always)]
unsafe fn run_with<M: Mac, const ROWS: usize, const WIDTH: usize, const PICKS: bool>(
    simd: M::Simd,
    tiles: &DenseTiles,
) {
    let DenseTiles { pixels, segments, steps, block, sink, .. } = *tiles;
    let (width, step_bytes) = (WIDTH * Groups::<M::Simd>::LANES, WIDTH * M::Simd::BYTES);
    let vector_input = block.panel_input / WIDTH;
    let group_starts = Vector::load(simd, &LANE_NUMBERS) & Vector::splat(simd, (steps as u32).wrapping_neg());
    for pixels in pixels.as_chunks::<ROWS>().0 {
        let rows: [*const u8; ROWS] = std::array::from_fn(|row| ptr::with_exposed_provenance(pixels[row][0]));
        let (mut weights, mut input, mut channel) = (block.weights, block.input, block.first_channel);
        while channel < block.end_channel {
            // SAFETY: the caller's promise.
            unsafe {
                let mut sums = [sink.starts::<_, M::Sum, WIDTH>(simd, AlongColumns(channel)); ROWS];
                for &[offset, step] in segments {
                    let mut offsets: [_; WIDTH] =
                        std::array::from_fn(|vector| offset.wrapping_add(input + vector * vector_input));
                    let (mut right, mut picks, mut remaining) = (weights.add(step * step_bytes), group_starts, steps);
                    loop {
                        // Otherwise the compiler keeps a pointer for each sum. Inputs to pick from stay in registers.
                        let at = offsets.map(opaque);
                        for vector in 0..WIDTH {
                            let factors = Vector::read(simd, right.add(vector * M::Simd::BYTES).cast());
                            for row in 0..ROWS {
                                let source = rows[row].wrapping_add(at[vector]);
                                let left = match PICKS {
                                    true => Vector::read(simd, source.cast()).permute(picks),
                                    false => M::read_left(simd, source),
                                };
                                sums[row][vector] = M::accumulate(sums[row][vector], left, factors);
                            }
                            if !PICKS {
                                offsets[vector] = at[vector].wrapping_add(4);
                            }
                        }
                        (right, picks, remaining) =
                            (right.add(step_bytes), picks + Vector::splat(simd, 1), remaining - 1);
                        if remaining == 0 {
                            break;
                        }
                    }
                }
                let outputs = std::array::from_fn(|row| pixels[row][1] + channel);
                sink.finish_rows(sums, AlongColumns(channel), outputs, ROWS, width);
            }
            (weights, input) = (weights.wrapping_add(block.panel_bytes), input + block.panel_input);
            channel += width;
        }
    }
}
