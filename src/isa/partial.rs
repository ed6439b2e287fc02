//! Loads and stores of less than a block that touch nothing beyond it, for instruction sets with no byte masks.

/// The first `count` bytes, up to 16, followed by zeros.
///
/// # Safety
/// `source` must be readable for `count` bytes.
#[inline(always)]
pub unsafe fn load(source: *const u8, count: usize) -> u128 {
    // SAFETY: each arm reads the first and the last bytes of the range, in pieces no longer than it.
    unsafe {
        if count > 8 {
            let last = source.add(count - 8).cast::<u64>().read_unaligned() >> (8 * (16 - count));
            u128::from(source.cast::<u64>().read_unaligned()) | u128::from(last) << 64
        } else if count >= 4 {
            let last = u64::from(source.add(count - 4).cast::<u32>().read_unaligned()) << (8 * (count - 4));
            u128::from(u64::from(source.cast::<u32>().read_unaligned()) | last)
        } else if count > 0 {
            let byte = |index: usize| u32::from(*source.add(index)) << (8 * index);
            u128::from(byte(0) | byte(count / 2) | byte(count - 1))
        } else {
            0
        }
    }
}

/// Stores the first `count` bytes, up to 16.
///
/// # Safety
/// `target` must be writable for `count` bytes.
#[inline(always)]
pub unsafe fn store(target: *mut u8, bytes: u128, count: usize) {
    let (low, high) = (bytes as u64, (bytes >> 64) as u64);
    // SAFETY: each arm writes the first and the last bytes of the range, in pieces no longer than it.
    unsafe {
        if count > 8 {
            target.add(count - 8).cast::<u64>().write_unaligned(high << (8 * (16 - count)));
            target.cast::<u64>().write_unaligned(low);
        } else if count >= 4 {
            target.add(count - 4).cast::<u32>().write_unaligned((low >> (8 * (count - 4))) as u32);
            target.cast::<u32>().write_unaligned(low as u32);
        } else if count > 0 {
            for index in [0, count / 2, count - 1] {
                *target.add(index) = (low >> (8 * index)) as u8;
            }
        }
    }
}
