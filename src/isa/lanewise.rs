//! What each operation means, lane by lane. An instruction set falls back on these where it has no instruction.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::{Float, Integer, Lane};

/// Shuffles work within blocks of this many bytes, as x86's do.
pub const BLOCK: usize = 16;

#[inline(always)]
fn lane<T: Pod, R: Pod>(register: &R, index: usize) -> T {
    cast_slice(std::slice::from_ref(register))[index]
}

#[inline(always)]
fn build<T: Pod, R: Pod>(value: impl Fn(usize) -> T) -> R {
    let mut register = [R::zeroed()];
    let lanes: &mut [T] = cast_slice_mut(&mut register);
    for index in 0..size_of::<R>() / size_of::<T>() {
        lanes[index] = value(index);
    }
    register[0]
}

#[inline(always)]
fn mask<T: Pod>(set: bool) -> T {
    bytemuck::pod_read_unaligned(&[u8::from(set).wrapping_neg(); 8][..size_of::<T>()])
}

macro_rules! pairwise {
    ($($name:ident<$bound:ident>: |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: $bound, R: Pod>(a: R, b: R) -> R {
            build::<T, R>(|index| {
                let ($a, $b): (T, T) = (lane(&a, index), lane(&b, index));
                $value
            })
        }
    )*};
}

pairwise! {
    add<Lane>: |a, b| a.plus(b);
    sub<Lane>: |a, b| a.minus(b);
    mul<Lane>: |a, b| a.times(b);
    div<Float>: |a, b| a / b;
    min<Lane>: |a, b| if a < b { a } else { b };
    max<Lane>: |a, b| if a > b { a } else { b };
    equal<Lane>: |a, b| mask(a == b);
    greater<Lane>: |a, b| mask(a > b);
    add_saturating<Integer>: |a, b| T::saturate(a.to_i64() + b.to_i64());
    and<Lane>: |a, b| bitwise(a, b, |a, b| a & b);
    or<Lane>: |a, b| bitwise(a, b, |a, b| a | b);
    xor<Lane>: |a, b| bitwise(a, b, |a, b| a ^ b);
}

#[inline(always)]
fn bitwise<T: Pod>(a: T, b: T, operation: impl Fn(u8, u8) -> u8) -> T {
    build(|index| operation(lane(&a, index), lane(&b, index)))
}

/// Fills each block from the same blocks of `a` and `b`; `pick` maps a lane and the block's lane count to a position in
/// the two laid end to end.
#[inline(always)]
fn from_blocks<T: Pod, R: Pod>(a: R, b: R, pick: impl Fn(usize, usize) -> usize) -> R {
    let count = BLOCK / size_of::<T>();
    build::<T, R>(|index| {
        let position = pick(index % count, count);
        lane(if position < count { &a } else { &b }, index - index % count + position % count)
    })
}

macro_rules! blockwise {
    ($($name:ident: $pick:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: Lane, R: Pod>(a: R, b: R) -> R {
            from_blocks::<T, R>(a, b, $pick)
        }
    )*};
}

blockwise! {
    zip_low: |index, count| index / 2 + index % 2 * count;
    zip_high: |index, count| index / 2 + index % 2 * count + count / 2;
    unzip_even: |index, _| 2 * index;
    unzip_odd: |index, _| 2 * index + 1;
}

#[inline(always)]
pub fn splat<T: Lane, R: Pod>(value: T) -> R {
    build(|_| value)
}

#[inline(always)]
pub fn shift_left<T: Integer, R: Pod>(a: R, bits: u32) -> R {
    build(|index| lane::<T, R>(&a, index).shifted_left(bits))
}

#[inline(always)]
pub fn shift_right<T: Integer, R: Pod>(a: R, bits: u32) -> R {
    build(|index| lane::<T, R>(&a, index).shifted_right(bits))
}

#[inline(always)]
pub fn widen<Narrow: Integer, Wide: Integer, R: Pod>(a: R) -> R {
    build(|index| Wide::from_low_bits(lane::<Narrow, R>(&a, index).to_i64()))
}

#[inline(always)]
pub fn pack<Wide: Integer, Narrow: Integer, R: Pod>(a: R, b: R) -> R {
    let count = BLOCK / size_of::<Wide>();
    build(|index| {
        let source = if (index / count).is_multiple_of(2) { &a } else { &b };
        Narrow::saturate(lane::<Wide, R>(source, index / (2 * count) * count + index % count).to_i64())
    })
}

#[inline(always)]
pub fn shuffle_bytes<R: Pod>(a: R, indices: R) -> R {
    build::<u8, R>(|index| match usize::from(lane::<u8, R>(&indices, index)) {
        position @ ..BLOCK => lane(&a, index - index % BLOCK + position),
        _ => 0,
    })
}

#[inline(always)]
pub fn permute<R: Pod>(a: R, indices: R) -> R {
    build::<u32, R>(|index| lane(&a, lane::<u32, R>(&indices, index) as usize % (size_of::<R>() / 4)))
}

#[inline(always)]
pub fn dot_pairs<R: Pod>(a: R, b: R) -> R {
    let product = |index| i32::from(lane::<i16, R>(&a, index)) * i32::from(lane::<i16, R>(&b, index));
    build(|index| product(2 * index).wrapping_add(product(2 * index + 1)))
}

macro_rules! conversions {
    ($($name:ident: |$value:ident: $from:ty| $result:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<R: Pod>(a: R) -> R {
            build(|index| {
                let $value: $from = lane(&a, index);
                $result
            })
        }
    )*};
}

conversions! {
    i32_to_f32: |value: i32| value as f32;
    round_to_i32: |value: f32| value.round_ties_even() as i32;
    truncate_to_i32: |value: f32| value as i32;
}
