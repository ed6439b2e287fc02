//! Settings from environment variables.

use std::ffi::CStr;

/// A variable's text, unless it is unset or empty; to be used at once, not kept. `std::env` would copy it, and abort if
/// there were no memory for that.
pub fn setting(name: &CStr) -> Option<&CStr> {
    // SAFETY: the name is a C string.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    // SAFETY: it is null or a C string, and a host must not change the environment while another thread may read it.
    let value = (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) });
    value.filter(|value| !value.is_empty())
}
