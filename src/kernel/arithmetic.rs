//! The four operations element by element, and inner products.

use super::elementwise::{Streams, fold, fold_parts};
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::numeric::Arithmetic;
use crate::operand::Operand;

/// An element whose vectors can be multiplied and divided.
pub trait Number: Lane {
    fn products<S: Simd>(a: Vector<S, Self>, b: Vector<S, Self>) -> Vector<S, Self>;
    fn quotients<S: Simd>(a: Vector<S, Self>, b: Vector<S, Self>) -> Vector<S, Self>;
}

impl Number for f32 {
    #[inline(always)]
    fn products<S: Simd>(a: Vector<S, f32>, b: Vector<S, f32>) -> Vector<S, f32> {
        a * b
    }

    #[inline(always)]
    fn quotients<S: Simd>(a: Vector<S, f32>, b: Vector<S, f32>) -> Vector<S, f32> {
        a / b
    }
}

impl Number for i8 {
    /// x86 cannot multiply bytes, so the even and the odd ones each take a 16-bit product.
    #[inline(always)]
    fn products<S: Simd>(a: Vector<S, i8>, b: Vector<S, i8>) -> Vector<S, i8> {
        let (a, b) = (a.cast::<u16>(), b.cast::<u16>());
        let (even, odd) = (Vector::splat(a.simd(), 0x00FF), Vector::splat(a.simd(), 0xFF00));
        (((a * b) & even) | ((a >> 8) * (b & odd))).cast()
    }

    /// A quotient of bytes is whole or at least 1/128 from it, so truncating the f32 quotient is exact.
    #[inline(always)]
    fn quotients<S: Simd>(a: Vector<S, i8>, b: Vector<S, i8>) -> Vector<S, i8> {
        let (simd, a, b) = (a.simd(), a.cast::<i32>(), b.cast::<i32>());
        let (top, bottom) = (Vector::splat(simd, !0 << 24), Vector::splat(simd, 0xFF));
        let mut quotients = Vector::zero(simd);
        for byte in 0..4 {
            // Moving both to the top gives them their signs, and the scale cancels.
            let (dividend, divisor) = ((a << (24 - 8 * byte)) & top, (b << (24 - 8 * byte)) & top);
            let quotient = (dividend.to_f32() / divisor.to_f32()).truncate_to_i32();
            quotients = quotients | ((quotient & bottom) << (8 * byte));
        }
        quotients.cast()
    }
}

#[inline(always)]
pub fn apply<T: Number>(operation: Arithmetic, a: Operand<T>, b: Operand<T>, output: &mut [T]) {
    macro_rules! each {
        ($inputs:expr, |$step:ident| $value:expr) => {
            Streams::new($inputs, output).split(
                #[inline(always)]
                |part| {
                    with_simd!(|simd| part.map(
                        simd,
                        #[inline(always)]
                        |$step| [$value]
                    ))
                },
            )
        };
    }
    match operation {
        Arithmetic::Add => each!([a, b], |step| step.load(0, 0) + step.load(1, 0)),
        Arithmetic::Subtract => each!([a, b], |step| step.load(0, 0) - step.load(1, 0)),
        Arithmetic::Multiply => each!([a, b], |step| T::products(step.load(0, 0), step.load(1, 0))),
        Arithmetic::Divide => each!([a, b], |step| T::quotients(step.load(0, 0), step.load(1, 0))),
        Arithmetic::MultiplyAdd => {
            each!([a, b, Operand::Output], |step| T::products(step.load(0, 0), step.load(1, 0)) + step.load(2, 0))
        }
    }
}

/// The wrapping sum of the products of two slices of one length.
#[inline(always)]
pub fn inner_product(a: &[i32], b: &[i32]) -> i32 {
    fold_parts(
        a.len(),
        2 * size_of::<i32>(),
        i32::wrapping_add,
        #[inline(always)]
        move |range| {
            let inputs = [&a[range.clone()], &b[range]];
            with_simd!(|simd| fold(
                simd,
                inputs,
                Vector::zero(simd),
                #[inline(always)]
                |sums, [a, b]| sums + a * b,
                #[inline(always)]
                |first, second| first + second
            )
            .sum())
        },
    )
}
