//! Opaque handles: Rust values on the heap, which C code owns.

use super::arguments::check_array;
use crate::error::{Error, Result};

/// Sets the caller's pointer `name` to a new handle. After a failure it is unchanged.
///
/// # Safety
/// Unless it is refused, `place` may be written.
pub unsafe fn create<T>(name: &str, place: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Result {
    check_array(name, place, 1)?;
    // `Box::new` would abort if memory has run out.
    let mut memory = Vec::new();
    memory.try_reserve_exact(1).map_err(|_| Error::OUT_OF_MEMORY)?;
    memory.push(make()?);
    // SAFETY: the caller's promise.
    unsafe { place.write(Box::into_raw(memory.into_boxed_slice()).cast()) };
    Ok(())
}

/// # Safety
/// Unless it is refused, [`create`] made the handle, and it is not freed during `'a`.
#[inline(always)]
pub unsafe fn get<'a, T>(name: &str, handle: *const T) -> Result<&'a T> {
    check_array(name, handle, 1)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { &*handle })
}

/// # Safety
/// The handle is null, or [`create`] made it and it is not used again.
pub unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: the caller's promise; a slice of one element is allocated as that element is.
        drop(unsafe { Box::from_raw(handle) });
    }
}
