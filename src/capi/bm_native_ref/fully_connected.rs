//! The fully connected layer.

use std::ffi::c_int;

use crate::capi::arguments::{check_apart, input, optional_input, output, product, size};
use crate::capi::boundary::status;
use crate::numeric::Saturation;
use crate::operand::Bytes;
use crate::ops::fully_connected::FullyConnectedInt8;
use crate::threads::Threads;

/// `L * R + B[column] + (Y << l_shift_width)`, where `L` is `L_row_num` x `L_col_num` and `R` is `L_col_num` x `R_col_num`,
/// both row-major.
///
/// A non-zero `L_sign`, `R_sign` or `B_sign` means signed; `Y` is always signed. `B` and `Y` may be null. The value is
/// shifted right by `r_shift_width` with rounding to nearest, ties up, and clamped to 8 bits or, if `is_result_int8` is 0,
/// to 16; `do_relu` makes the range unsigned. `Y_ref` gets those bits **sign-extended**, so 200 after ReLU is stored as
/// -56. It may overlap no input. Returns a status.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
pub unsafe extern "C" fn native_fc_int8(
    L: *const i8,
    R: *const i8,
    B: *const i16,
    Y: *const i16,
    Y_ref: *mut c_int,
    L_row_num: c_int,
    L_col_num: c_int,
    R_col_num: c_int,
    L_sign: c_int,
    R_sign: c_int,
    B_sign: c_int,
    l_shift_width: c_int,
    r_shift_width: c_int,
    is_result_int8: c_int,
    do_relu: c_int,
) -> c_int {
    status("native_fc_int8", move || {
        let (rows, depth) = (size("L_row_num", L_row_num)?, size("L_col_num", L_col_num)?);
        let columns = size("R_col_num", R_col_num)?;
        let count = product("Y_ref", [rows, columns])?;
        // SAFETY: the caller's arrays have these sizes; the output is borrowed once it is known to lie apart.
        unsafe {
            let layer = FullyConnectedInt8 {
                rows,
                depth,
                columns,
                left: Bytes::new(input("L", L, product("L", [rows, depth])?)?, L_sign != 0),
                right: Bytes::new(input("R", R, product("R", [depth, columns])?)?, R_sign != 0),
                bias: optional_input("B", B, columns)?,
                bias_is_signed: B_sign != 0,
                residual: optional_input("Y", Y, count)?,
                residual_shift: size("l_shift_width", l_shift_width)? as u32,
                saturation: Saturation {
                    shift: size("r_shift_width", r_shift_width)? as u32,
                    round: true,
                    signed: do_relu == 0,
                },
                to_bytes: is_result_int8 != 0,
            };
            check_apart("Y_ref", Y_ref, count, "L", layer.left.bits())?;
            check_apart("Y_ref", Y_ref, count, "R", layer.right.bits())?;
            check_apart("Y_ref", Y_ref, count, "B", layer.bias.unwrap_or_default())?;
            check_apart("Y_ref", Y_ref, count, "Y", layer.residual.unwrap_or_default())?;
            layer.run(output("Y_ref", Y_ref, count)?, Threads::Pool)
        }
    })
}
