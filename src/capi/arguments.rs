//! From C arguments to Rust values. Each refusal names the argument and its value.

use std::fmt::{self, Display};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::error::{Result, ensure, invalid};
use crate::operand::Operand;

/// An integer that may be zero.
#[inline(always)]
pub fn size<T: TryInto<usize> + Display + Copy>(name: &str, value: T) -> Result<usize> {
    value.try_into().map_err(move |_| invalid!("{name} is {value}; it must not be negative"))
}

/// An integer that is at least 1.
#[inline(always)]
pub fn positive<T: TryInto<usize> + Display + Copy>(name: &str, value: T) -> Result<usize> {
    let size = value.try_into().ok().filter(|&size| size > 0);
    size.ok_or_else(move || invalid!("{name} is {value}; it must be at least 1"))
}

/// The number of elements in the array `name`, which has these dimensions.
#[inline(always)]
pub fn product<const N: usize>(name: &str, dimensions: [usize; N]) -> Result<usize> {
    let elements = dimensions.into_iter().try_fold(1, usize::checked_mul);
    let elements = elements.or_else(|| {
        rarely();
        dimensions.contains(&0).then_some(0)
    });
    elements.ok_or_else(move || invalid!("{name} has dimensions {dimensions:?}, whose product overflows"))
}

/// Refuses what cannot be the address of `len` elements.
#[inline(always)]
pub fn check_array<T>(name: &str, start: *const T, len: usize) -> Result {
    if is_array(start, len) { Ok(()) } else { Err(bad_array(name, start, len)) }
}

#[inline(always)]
fn is_array<T>(start: *const T, len: usize) -> bool {
    // The bytes up to the end of the address space, or none from null.
    let room = start.addr().wrapping_neg();
    len <= isize::MAX as usize / size_of::<T>().max(1) && len * size_of::<T>() < room && start.is_aligned()
}

#[inline(always)]
fn bad_array<T>(name: &str, start: *const T, len: usize) -> crate::Error {
    invalid!("{}", BadArray { name, address: start.addr(), len, alignment: align_of::<T>() })
}

/// Keeps a branch out of the way of a small call.
#[cold]
#[inline]
fn rarely() {}

/// Works out the reason only when it is printed, which keeps that code out of every export.
struct BadArray<'a> {
    name: &'a str,
    address: usize,
    len: usize,
    alignment: usize,
}

impl Display for BadArray<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, address, len, alignment } = *self;
        match address {
            0 => write!(formatter, "{name} is null"),
            _ if !address.is_multiple_of(alignment) => {
                write!(formatter, "{name} is {address:#x}; it must be aligned to {alignment} bytes")
            }
            _ => write!(formatter, "{name} would have {len} elements, which overflows the address space"),
        }
    }
}

/// An address from which a slice of `len` elements can be made.
#[inline(always)]
fn slice_start<T>(name: &str, start: *mut T, len: usize) -> Result<*mut T> {
    if is_array(start, len) {
        return Ok(start);
    }
    rarely();
    if len == 0 { Ok(ptr::dangling_mut()) } else { Err(bad_array(name, start, len)) }
}

/// An input array. An empty one may have any address, even null.
///
/// # Safety
/// Unless it is refused, `start` points to `len` elements that nobody writes during `'a`.
#[inline(always)]
pub unsafe fn input<'a, T>(name: &str, start: *const T, len: usize) -> Result<&'a [T]> {
    // SAFETY: the check, and the caller's promise.
    Ok(unsafe { slice::from_raw_parts(slice_start(name, start.cast_mut(), len)?, len) })
}

/// An input array that is left out by passing null.
///
/// # Safety
/// As for [`input`].
#[inline(always)]
pub unsafe fn optional_input<'a, T>(name: &str, start: *const T, len: usize) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's promise.
    if start.is_null() { Ok(None) } else { unsafe { input(name, start, len) }.map(Some) }
}

/// An output array. An empty one may have any address, even null.
///
/// # Safety
/// Unless it is refused, `start` points to `len` elements that nothing else uses during `'a`: see [`check_apart`].
#[inline(always)]
pub unsafe fn output<'a, T>(name: &str, start: *mut T, len: usize) -> Result<&'a mut [T]> {
    // SAFETY: the check, and the caller's promise.
    Ok(unsafe { slice::from_raw_parts_mut(slice_start(name, start, len)?, len) })
}

/// Whether two arrays share a byte. It takes addresses, so that it can be asked before an output is borrowed.
#[inline(always)]
pub fn overlap<A, B>(a: *const A, a_len: usize, b: *const B, b_len: usize) -> bool {
    let first_bytes =
        if a.addr() < b.addr() { a_len.saturating_mul(size_of::<A>()) } else { b_len.saturating_mul(size_of::<B>()) };
    a.addr().abs_diff(b.addr()) < first_bytes && a_len > 0 && b_len > 0
}

/// Refuses an output of `len` elements that overlaps an input.
#[inline(always)]
pub fn check_apart<O, I>(name: &str, start: *const O, len: usize, input_name: &str, input: &[I]) -> Result {
    ensure!(!overlap(start, len, input.as_ptr(), input.len()), "{} ({:p}) overlaps {}", { name }, { start }, {
        input_name
    });
    Ok(())
}

/// An input of `len` elements that may be the output itself, but may not overlap it otherwise.
///
/// # Safety
/// As for [`input`], unless it is the output.
#[inline(always)]
pub unsafe fn operand<'a, T>(
    name: &str,
    start: *const T,
    output_name: &str,
    output: *const T,
    len: usize,
) -> Result<Operand<'a, T>> {
    let (address, distance) = (slice_start(name, start.cast_mut(), len)?, start.addr().wrapping_sub(output.addr()));
    if distance == 0 {
        return Ok(Operand::Output);
    }
    if distance < len * size_of::<T>() || distance.wrapping_neg() < len * size_of::<T>() {
        return Err(partial_overlap(name, start.addr(), output_name, output.addr()));
    }
    // SAFETY: the check, and the caller's promise.
    Ok(Operand::Slice(unsafe { slice::from_raw_parts(address, len) }))
}

#[inline(always)]
fn partial_overlap(name: &str, start: usize, output_name: &str, output: usize) -> crate::Error {
    invalid!("{name} ({start:#x}) overlaps {output_name} ({output:#x}); they must be the same or lie apart")
}

/// Reads a parameter struct that starts with `size_t struct_size`, from a program built with any version of the header.
/// Fields that the program does not know are zero. Fields that this library does not know must be zero.
///
/// # Safety
/// `T` is `repr(C)`, starts with that field, has no padding at its end, and is valid for any bits. Unless it is refused,
/// `start` points to `struct_size` bytes.
#[inline(always)]
pub unsafe fn growable<T: Copy>(name: &str, start: *const T) -> Result<T> {
    check_array(name, start, 1)?;
    // SAFETY: the caller's promise.
    unsafe {
        let given = start.cast::<usize>().read();
        if given == size_of::<T>() {
            return Ok(start.read());
        }
        let mut value = MaybeUninit::<T>::zeroed();
        read_other_version(name, start.cast(), given, value.as_mut_ptr().cast(), size_of::<T>())?;
        Ok(value.assume_init())
    }
}

/// # Safety
/// `from` points to `given` bytes unless that is refused, and `to` to `known` bytes.
#[cold]
unsafe fn read_other_version(name: &str, from: *const u8, given: usize, to: *mut u8, known: usize) -> Result {
    // No struct will grow so large: this is a field that was never set.
    const IMPLAUSIBLE: usize = 1024;
    ensure!(
        given > size_of::<usize>() && given <= IMPLAUSIBLE && given.is_multiple_of(align_of::<usize>()),
        "{name}->struct_size is {given}; it must be the size of the struct, {known} in this version"
    );
    // SAFETY: the caller's promise.
    unsafe {
        ensure!(
            (known..given).all(|offset| from.add(offset).read() == 0),
            "{name}->struct_size is {given}, and it sets fields past the {known} bytes that this version knows"
        );
        ptr::copy_nonoverlapping(from, to, given.min(known));
    }
    Ok(())
}
