//! Float products whose filters are transformed in registers, and never stored.
//!
//! This costs about a quarter more than the usual tiles, but nothing up front, and leaves the cache to the other operands.
//! The sums have the same bits either way.

use super::filters::along_axis;
use super::{PANEL_FILTERS, Positions, TAPS, WINDOW, each};
use crate::isa::{Simd, Vector, prefetch, with_simd};
use crate::kernel::product::Panels;

/// Bytes from one tile's inputs to the next one's, and likewise for sums. As a constant it saves many address registers.
pub const ROW_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub struct FusedProducts {
    /// As for [`transform_filters`](super::transform_filters).
    pub weights: Panels,
    /// At least 1.
    pub channels: usize,
    pub tiles: usize,
    pub inputs: Positions,
    pub sums: Positions,
    /// Go on from the sums that are there, in place of zero.
    pub resume: bool,
    /// The panel that follows the last of these, to be prefetched.
    pub next: *const u8,
}

impl FusedProducts {
    /// # Safety
    /// The operands must be as described, with the filters rounded up to whole panels.
    ///
    /// # Panics
    /// Unless a vector is as wide as a panel. Narrower ones come with too few registers, or too slow a broadcast.
    pub unsafe fn run(&self) {
        assert!(self.inputs.row_bytes == ROW_BYTES && self.sums.row_bytes == ROW_BYTES);
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.sweep(simd) })
    }

    #[inline(always)]
    unsafe fn sweep<S: Simd>(self, simd: S) {
        assert!(const { Vector::<S, f32>::LANES == PANEL_FILTERS });
        let (Self { weights, tiles, .. }, groups) = (self, self.tiles.div_ceil(4));
        let step = (4 * TAPS * PANEL_FILTERS).div_ceil(WINDOW * groups);
        for filter in (0..weights.columns).step_by(PANEL_FILTERS) {
            let next = filter + PANEL_FILTERS;
            let mut ahead = Ahead { next: if next < weights.columns { weights.column(next) } else { self.next }, step };
            let mut first = 0;
            for group in 0..groups {
                let count = tiles / groups + usize::from(group < tiles % groups);
                // SAFETY: the caller's promise.
                unsafe {
                    match count {
                        4 => self.all_rows::<S, 4>(simd, filter, first, &mut ahead),
                        3 => self.all_rows::<S, 3>(simd, filter, first, &mut ahead),
                        2 => self.all_rows::<S, 2>(simd, filter, first, &mut ahead),
                        _ => self.all_rows::<S, 1>(simd, filter, first, &mut ahead),
                    }
                }
                first += count;
            }
        }
    }

    #[inline(always)]
    unsafe fn all_rows<S: Simd, const TILES: usize>(&self, simd: S, filter: usize, tile: usize, ahead: &mut Ahead) {
        // SAFETY: the caller's promise.
        each!(y < 6 => unsafe { self.one_row::<S, TILES>(simd, y, filter, tile, ahead) });
    }

    /// The six positions of row `y`, which is a constant, for one vector of filters and a few tiles.
    #[inline(always)]
    unsafe fn one_row<S: Simd, const TILES: usize>(
        &self,
        simd: S,
        y: usize,
        filter: usize,
        first_tile: usize,
        ahead: &mut Ahead,
    ) {
        let inputs = each!(x < 6 => self.inputs.at(y * WINDOW + x, first_tile));
        let place = |x: usize, tile: usize| {
            self.sums.at(y * WINDOW + x, first_tile).wrapping_add(tile * ROW_BYTES + 4 * filter).cast::<f32>()
        };
        let mut sums = [[Vector::<S, f32>::zero(simd); TILES]; WINDOW];
        let (mut taps, mut offset) = (self.weights.column(filter).cast::<f32>(), 0);
        // SAFETY: the caller's promise.
        unsafe {
            if self.resume {
                each!(x < 6 => for tile in 0..TILES {
                    sums[x][tile] = Vector::read(simd, place(x, tile));
                });
            }
            while offset < 4 * self.channels {
                let filters = along_axis(each!(x < 3 => {
                    along_axis(each!(row < 3 => Vector::read(simd, taps.add((3 * row + x) * PANEL_FILTERS))))[y]
                }));
                each!(x < 6 => for tile in 0..TILES {
                    let input = inputs[x].add(offset + tile * ROW_BYTES).cast::<f32>().read();
                    sums[x][tile] = Vector::splat(simd, input).mul_add(filters[x], sums[x][tile]);
                });
                prefetch(ahead.next);
                prefetch(ahead.next.wrapping_add(ahead.step / 2));
                ahead.next = ahead.next.wrapping_add(ahead.step);
                (taps, offset) = (taps.wrapping_add(TAPS * PANEL_FILTERS), simd.opaque(offset + 4));
            }
            each!(x < 6 => for tile in 0..TILES {
                sums[x][tile].write(place(x, tile));
            });
        }
    }
}

struct Ahead {
    next: *const u8,
    step: usize,
}
