//! Element-wise reductions.

use std::ffi::{c_int, c_void};

use crate::capi::arguments::{self, operand, positive};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::{Error, Result, invalid};
use crate::numeric::Reduction;
use crate::operand::Operand;
use crate::ops::reduce::{reduce, reduce_many};

/// Lists of inputs up to this length need no allocation.
const INPUTS_ON_STACK: usize = 32;

/// How an accumulator `a` takes in an element `b`. For bool, any non-zero byte is true and the result is 0 or 1.
/// complex64 adds by parts, and is ordered by its real part and then by its imaginary part.
#[repr(C)]
#[allow(dead_code, reason = "it is for the header: exports take the number")]
pub enum cpukern_reduce_op {
    /// `a + b`. Integers wrap. f16 and bf16 round once, ties to even, and keep subnormals. For bool it is OR.
    CPUKERN_REDUCE_SUM = 0,
    /// `a > b ? a : b`, so `b`'s bits on a tie, on opposite zeros and when either is NaN. For bool it is OR.
    CPUKERN_REDUCE_MAX = 1,
    /// `a < b ? a : b`. For bool it is AND.
    CPUKERN_REDUCE_MIN = 2,
}

/// `output[i] = op(output[i], input[i])` for `count` elements.
///
/// `input` may be `output`, but may not overlap it otherwise. Calls whose buffers hold less than 2 MiB in all stay on the
/// calling thread, and neither allocate nor lock. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_reduce(
    op: raw::cpukern_reduce_op,
    dtype: raw::cpukern_dtype,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
) -> c_int {
    status("cpukern_reduce", move || {
        let (reduction, dtype, bytes) = read(op, dtype, count)?;
        // SAFETY: the caller's buffers have `count` elements, and `operand` borrows nothing that overlaps the output.
        unsafe {
            let input = operand("input", input.cast(), "output", output.cast::<u8>(), bytes)?;
            reduce(reduction, dtype, input, arguments::output("output", output.cast(), bytes)?)
        }
    })
}

/// `output[i] = op(...op(op(inputs[0][i], inputs[1][i]), inputs[2][i])...)` for `count` elements, in a single pass.
///
/// The bits are those of copying `inputs[0]` and calling `cpukern_reduce` with each of the others in turn. `input_count` is
/// at least 1. The old output counts only where it is among the inputs; it may not overlap them otherwise. Returns a
/// status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_reduce_many(
    op: raw::cpukern_reduce_op,
    dtype: raw::cpukern_dtype,
    inputs: *const *const c_void,
    input_count: usize,
    output: *mut c_void,
    count: usize,
) -> c_int {
    status("cpukern_reduce_many", move || {
        let (reduction, dtype, bytes) = read(op, dtype, count)?;
        let input_count = positive("input_count", input_count)?;
        if count == 0 {
            return Ok(());
        }
        // SAFETY: the caller's list has `input_count` entries.
        let addresses = unsafe { arguments::input("inputs", inputs, input_count) }?;
        let (mut on_stack, mut on_heap) = ([Operand::Output; INPUTS_ON_STACK], Vec::new());
        let operands = if input_count <= INPUTS_ON_STACK {
            &mut on_stack[..input_count]
        } else {
            on_heap.try_reserve_exact(input_count).map_err(|_| Error::OUT_OF_MEMORY)?;
            on_heap.resize(input_count, Operand::Output);
            &mut on_heap[..]
        };
        // SAFETY: the caller's buffers have `count` elements, and `operand` borrows nothing that overlaps the output.
        unsafe {
            for (index, address) in addresses.iter().enumerate() {
                operands[index] = operand("", address.cast(), "output", output.cast::<u8>(), bytes)
                    .map_err(move |unnamed| invalid!("inputs[{index}]{unnamed}"))?;
            }
            reduce_many(reduction, dtype, operands, arguments::output("output", output.cast(), bytes)?)
        }
    })
}

/// The operation, the type, and the bytes of each buffer.
#[inline(always)]
fn read(op: raw::cpukern_reduce_op, dtype: raw::cpukern_dtype, count: usize) -> Result<(Reduction, DType, usize)> {
    let reduction = [Reduction::Sum, Reduction::Max, Reduction::Min].get(op as usize).copied();
    let reduction = reduction.ok_or_else(move || invalid!("op is {}; it must be 0 to 2", op as c_int))?;
    let dtype = DType::from_number("dtype", dtype as c_int)?;
    let bytes = count.checked_mul(dtype.size()).filter(|&bytes| bytes <= isize::MAX as usize);
    Ok((reduction, dtype, bytes.ok_or_else(move || invalid!("count is {count}, which overflows the address space"))?))
}
