//! Saturating 32-bit integers to narrower ones, and widening them back.

use crate::error::Result;
use crate::kernel::elementwise::Streams;
use crate::kernel::resize;
use crate::numeric::Saturation;
use crate::operand::{Operand, check_same_length};

/// Shifts and clamps each element to 8 bits. Unsigned results are stored as their bits.
#[inline(always)]
pub fn saturate_to_8_bits(input: &[i32], saturation: Saturation, output: &mut [i8]) -> Result {
    check_same_length("input", input.len(), "output", output.len())?;
    resize::saturate_to_bytes(Streams::new([Operand::Slice(input)], output), saturation);
    Ok(())
}

/// Shifts and clamps each element to 16 bits. Unsigned results are stored as their bits.
#[inline(always)]
pub fn saturate_to_16_bits(input: &[i32], saturation: Saturation, output: &mut [i16]) -> Result {
    check_same_length("input", input.len(), "output", output.len())?;
    resize::saturate_to_words(Streams::new([Operand::Slice(input)], output), saturation);
    Ok(())
}

/// As [`saturate_to_8_bits`], with the results at the start of the input's own memory.
pub fn saturate_to_8_bits_in_place(elements: &mut [i32], saturation: Saturation) -> &mut [i8] {
    let count = elements.len();
    resize::saturate_to_bytes(Streams::in_place(elements), saturation);
    &mut bytemuck::cast_slice_mut(elements)[..count]
}

/// As [`saturate_to_16_bits`], with the results at the start of the input's own memory.
pub fn saturate_to_16_bits_in_place(elements: &mut [i32], saturation: Saturation) -> &mut [i16] {
    let count = elements.len();
    resize::saturate_to_words(Streams::in_place(elements), saturation);
    &mut bytemuck::cast_slice_mut(elements)[..count]
}

macro_rules! widening {
    ($($name:ident: $narrow:ty),*) => {$(
        /// Copies each element's value to 32 bits.
        #[inline(always)]
        pub fn $name(input: &[$narrow], output: &mut [i32]) -> Result {
            check_same_length("input", input.len(), "output", output.len())?;
            resize::widen(input, output);
            Ok(())
        }
    )*};
}

widening!(widen_i8: i8, widen_u8: u8, widen_i16: i16);
