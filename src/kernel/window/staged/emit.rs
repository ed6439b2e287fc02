//! Moves the wanted results of a tile to the output.

use super::layout::Layout;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::window::finish::{Finish, finish_tile};
use crate::kernel::window::tiles::Tile;

/// `output` starts with the tile. Whatever follows the tile's last row in it is yet to be written.
#[inline(never)]
pub fn emit<T: Lane, E: Finish<T>>(layout: &Layout, finish: &E, tile: &Tile, results: &mut [T], output: &mut [T]) {
    let width = layout.sweep.output_width;
    assert!((tile.planes * tile.rows - 1) * width + tile.columns <= output.len());
    if layout.step > 1 {
        for plane in 0..tile.planes {
            for row in 0..tile.rows {
                let results = &mut results[plane * layout.plane_pitch + row * layout.row_pitch..];
                for column in 1..tile.columns {
                    results[column] = results[column * layout.step];
                }
            }
        }
    }
    if const { E::KEEPS } {
        with_simd!(|simd| copy_rows(simd, layout, tile, results, output));
    } else {
        finish_tile(layout.sweep, finish, tile, results, [layout.plane_pitch, layout.row_pitch], output);
    }
}

#[inline(always)]
fn copy_rows<S: Simd, T: Lane>(simd: S, layout: &Layout, tile: &Tile, results: &[T], output: &mut [T]) {
    let (lanes, width, pitch) = (Vector::<S, T>::LANES, layout.sweep.output_width, layout.row_pitch);
    let Tile { planes, rows, columns, .. } = *tile;
    if pitch == width && columns == width && layout.halo_rows == 0 {
        return output[..planes * rows * width].copy_from_slice(&results[..planes * rows * width]);
    }
    for plane in 0..planes {
        let mut source = results[plane * layout.plane_pitch..].as_ptr();
        let output = &mut output[plane * rows * width..];
        let mut target = output.as_mut_ptr();
        macro_rules! each_row {
            ($copy:expr) => {
                for _ in 0..rows {
                    // SAFETY: the results have a vector of slack, and each case stays inside the output.
                    unsafe { $copy };
                    (source, target) = (source.wrapping_add(pitch), target.wrapping_add(width));
                }
            };
        }
        if columns >= lanes {
            each_row!({
                let mut at = 0;
                while at + lanes < columns {
                    Vector::read(simd, source.add(at)).write(target.add(at));
                    at += lanes;
                }
                Vector::read(simd, source.add(columns - lanes)).write(target.add(columns - lanes));
            });
        } else if columns == width && (rows - 1) * width + lanes <= output.len() {
            // What runs over lands on later rows.
            each_row!(Vector::read(simd, source).write(target));
        } else {
            each_row!(Vector::read(simd, source).write_first(target, columns));
        }
    }
}
