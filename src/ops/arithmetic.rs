//! The four operations element by element, and inner products.

use crate::error::{Result, invalid};
use crate::kernel::{arithmetic, search};
use crate::numeric::Arithmetic;
use crate::operand::{Operand, check_same_length};

/// Combines `a` and `b` element by element.
#[inline(always)]
pub fn arithmetic_f32(operation: Arithmetic, a: Operand<f32>, b: Operand<f32>, output: &mut [f32]) -> Result {
    a.check_length("a", output.len())?;
    b.check_length("b", output.len())?;
    arithmetic::apply(operation, a, b, output);
    Ok(())
}

/// Combines `a` and `b` element by element. A division by zero is refused.
#[inline(always)]
pub fn arithmetic_i8(operation: Arithmetic, a: Operand<i8>, b: Operand<i8>, output: &mut [i8]) -> Result {
    a.check_length("a", output.len())?;
    b.check_length("b", output.len())?;
    let divisors = if let Operand::Slice(divisors) = b { divisors } else { &*output };
    if operation == Arithmetic::Divide
        && let Some(index) = search::first_zero(divisors)
    {
        return Err(invalid!("b[{index}] is 0; it cannot divide"));
    }
    arithmetic::apply(operation, a, b, output);
    Ok(())
}

/// The sum of the products, wrapping at 32 bits.
#[inline(always)]
pub fn inner_product_i32(a: &[i32], b: &[i32]) -> Result<i32> {
    check_same_length("a", a.len(), "b", b.len())?;
    Ok(arithmetic::inner_product(a, b))
}

/// One running sum from 0, in index order, with each product rounded before it is added. That order rules out vectors.
#[inline(always)]
pub fn inner_product_f32(a: &[f32], b: &[f32]) -> Result<f32> {
    check_same_length("a", a.len(), "b", b.len())?;
    Ok(a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b))
}
