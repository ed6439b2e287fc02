//! Arrays of integers made narrower or wider.

use super::elementwise::Streams;
use super::saturator::Saturator;
use crate::isa::{Integer, with_simd};
use crate::numeric::Saturation;
use crate::operand::Operand;

type Unary<'a, In, Out> = Streams<'a, In, Out, 1>;

#[inline(always)]
pub fn saturate_to_bytes(streams: Unary<i32, i8>, saturation: Saturation) {
    streams.split(
        #[inline(always)]
        move |part| {
            with_simd!(|simd| {
                let saturator = Saturator::new(simd, saturation);
                part.map(
                    simd,
                    #[inline(always)]
                    |step| {
                        let sums = [step.load(0, 0), step.load(0, 1), step.load(0, 2), step.load(0, 3)];
                        [saturator.packed_bytes(sums).in_order::<4>()]
                    },
                );
            });
        },
    );
}

#[inline(always)]
pub fn saturate_to_words(streams: Unary<i32, i16>, saturation: Saturation) {
    streams.split(
        #[inline(always)]
        move |part| {
            with_simd!(|simd| {
                let saturator = Saturator::new(simd, saturation);
                part.map(
                    simd,
                    #[inline(always)]
                    |step| [saturator.packed_words([step.load(0, 0), step.load(0, 1)]).in_order::<2>()],
                );
            });
        },
    );
}

#[inline(always)]
pub fn widen<T: Integer>(input: &[T], output: &mut [i32]) {
    Streams::new([Operand::Slice(input)], output).split(
        #[inline(always)]
        |part| {
            with_simd!(|simd| part.map(
                simd,
                #[inline(always)]
                |step| [step.load_for::<i32>(0, 0).widen()]
            ));
        },
    );
}
