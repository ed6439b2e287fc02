//! Arithmetic on whole arrays.

#![allow(non_snake_case)]

use std::ffi::c_int;

use crate::capi::arguments::{check_array, input, operand, output, product, size};
use crate::capi::boundary::or_print;
use crate::capi::raw;
use crate::error::{Result, invalid};
use crate::numeric::Arithmetic;
use crate::operand::Operand;
use crate::ops::arithmetic::*;

/// `r = a op b` on N * C * H * W elements, where `op` 0 adds, 1 subtracts, 2 multiplies and 3 divides.
///
/// `result_add` adds the old `r` to a product, and does nothing for the other operations. `r` may be `a` or `b`, but may
/// not overlap them otherwise.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_md_scalar(
    a: *mut f32,
    b: *mut f32,
    r: *mut f32,
    N: c_int,
    C: c_int,
    H: c_int,
    W: c_int,
    op: c_int,
    result_add: raw::bool,
) {
    // SAFETY: the caller's arrays have these dimensions.
    or_print("native_md_scalar", move || unsafe { combine(a, b, r, [N, C, H, W], op, result_add, arithmetic_f32) });
}

/// As `native_md_scalar`. Results wrap, and quotients round toward zero. A zero divisor anywhere refuses the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_md_scalar_int8(
    a: *mut i8,
    b: *mut i8,
    r: *mut i8,
    N: c_int,
    C: c_int,
    H: c_int,
    W: c_int,
    op: c_int,
    result_add: raw::bool,
) {
    // SAFETY: the caller's arrays have these dimensions.
    or_print("native_md_scalar_int8", move || unsafe { combine(a, b, r, [N, C, H, W], op, result_add, arithmetic_i8) });
}

/// Stores the sum of `a[i] * b[i]` over `len` elements in `*c`. It wraps at 32 bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inner_product(a: *const c_int, b: *const c_int, len: c_int, c: *mut c_int) {
    // SAFETY: the caller's arrays have `len` elements, and `c` one.
    or_print("inner_product", move || unsafe { store_product(a, b, len, c, inner_product_i32) });
}

/// Stores the sum of `a[i] * b[i]` over `len` elements in `*c`: one running sum, with each product rounded first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inner_float_product(a: *const f32, b: *const f32, len: c_int, c: *mut f32) {
    // SAFETY: the caller's arrays have `len` elements, and `c` one.
    or_print("inner_float_product", move || unsafe { store_product(a, b, len, c, inner_product_f32) });
}

/// # Safety
/// Unless they are refused, the arrays have these dimensions.
#[inline(always)]
unsafe fn combine<T>(
    a: *const T,
    b: *const T,
    r: *mut T,
    [n, c, h, w]: [c_int; 4],
    op: c_int,
    result_add: raw::bool,
    run: impl Fn(Arithmetic, Operand<T>, Operand<T>, &mut [T]) -> Result,
) -> Result {
    let operation = [Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply, Arithmetic::Divide].get(op as usize);
    let operation = match operation.ok_or_else(move || invalid!("op is {op}; it must be 0 to 3"))? {
        Arithmetic::Multiply if result_add != 0 => Arithmetic::MultiplyAdd,
        &other => other,
    };
    let len = product("r", [size("N", n)?, size("C", c)?, size("H", h)?, size("W", w)?])?;
    // SAFETY: the caller's promise; `operand` borrows nothing that overlaps the output.
    unsafe { run(operation, operand("a", a, "r", r, len)?, operand("b", b, "r", r, len)?, output("r", r, len)?) }
}

/// # Safety
/// Unless they are refused, `a` and `b` have `len` elements, and `c` one.
#[inline(always)]
unsafe fn store_product<T>(
    a: *const T,
    b: *const T,
    len: c_int,
    c: *mut T,
    run: impl Fn(&[T], &[T]) -> Result<T>,
) -> Result {
    let len = size("len", len)?;
    check_array("c", c, 1)?;
    // SAFETY: the caller's promise. The inputs are done with before `c`, which may be among them, is written.
    unsafe { c.write(run(input("a", a, len)?, input("b", b, len)?)?) };
    Ok(())
}
