//! A thread's floating-point mode: its rounding direction, and whether it flushes subnormals.

use std::arch::asm;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FloatMode(u64);

impl FloatMode {
    /// Runs `work` in this mode, then restores the thread's own. `work` must not unwind.
    #[inline]
    pub fn apply_to(self, work: impl FnOnce()) {
        let own = Self::current();
        if own != self {
            self.install();
        }
        work();
        if own != self {
            own.install();
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    /// The bits of MXCSR that record past exceptions, and are no part of the mode.
    const FLAGS: u32 = 0x3f;

    #[inline]
    pub fn current() -> Self {
        let mut register = 0u32;
        // SAFETY: it writes the four bytes of `register`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut register, options(nostack, preserves_flags)) };
        Self(u64::from(register & !Self::FLAGS))
    }

    fn install(self) {
        let register = self.0 as u32;
        // SAFETY: the value was read from this register, on a thread that runs the same code in that mode.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const register, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        let register;
        // SAFETY: it only reads the control register.
        unsafe { asm!("mrs {}, fpcr", out(reg) register, options(nostack, preserves_flags)) };
        Self(register)
    }

    fn install(self) {
        // SAFETY: the value was read from this register, on a thread that runs the same code in that mode.
        unsafe { asm!("msr fpcr, {}", in(reg) self.0, options(nostack, preserves_flags)) };
    }
}
