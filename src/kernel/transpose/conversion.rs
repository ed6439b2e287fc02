//! The step that a transposition may apply to its elements.

use super::LINE;
use super::job::{Lookahead, Piece};
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::elementwise::{Step, Streams};
use crate::operand::Operand;

/// Turns consecutive elements of the source into a vector of the target's. It may see an element more than once.
pub trait Conversion: Sync {
    type In: Lane;
    type Out: Lane;

    /// `column` is that of the step's first element: see [`Shape::columns_counted`](super::Shape::columns_counted).
    /// It must be `#[inline(always)]`.
    fn convert<S: Simd>(&self, simd: S, step: Step<S, Self::In>, column: usize) -> Vector<S, Self::Out>;
}

/// Converts a piece, which `source` starts with, into dense rows.
pub(super) fn convert_piece<C: Conversion>(
    conversion: &C,
    piece: Piece,
    source: &[C::In],
    stride: usize,
    staged: &mut [C::Out],
    lookahead: &mut Lookahead,
) {
    with_simd!(|simd| {
        // The same loop twice: with a square's width as a constant, nothing of it is left but the conversion.
        let side = LINE / size_of::<C::Out>();
        if piece.columns == side {
            convert_rows(simd, conversion, Piece { columns: side, ..piece }, source, stride, staged, lookahead);
        } else {
            convert_rows(simd, conversion, piece, source, stride, staged, lookahead);
        }
    });
}

#[inline(always)]
fn convert_rows<S: Simd, C: Conversion>(
    simd: S,
    conversion: &C,
    Piece { column, rows, columns, .. }: Piece,
    source: &[C::In],
    stride: usize,
    staged: &mut [C::Out],
    lookahead: &mut Lookahead,
) {
    let mut ahead = *lookahead;
    for (row, output) in staged.chunks_exact_mut(columns).take(rows).enumerate() {
        ahead.fetch(columns * size_of::<C::In>());
        Streams::new([Operand::Slice(&source[row * stride..][..columns])], output).map(
            simd,
            #[inline(always)]
            |step| [conversion.convert(simd, step, column + step.position())],
        );
    }
    *lookahead = ahead;
}
