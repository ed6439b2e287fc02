//! Rounding and saturation, as callers describe them.

/// Shifts a 32-bit sum right, then clamps it to a narrower type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saturation {
    /// Any amount: the result follows the exact formula past 31 too.
    pub shift: u32,
    /// Round to nearest, ties up; otherwise floor.
    pub round: bool,
    /// Clamp to the signed range of the narrow type; otherwise to its unsigned range.
    pub signed: bool,
}

/// What to compute from the elements `a` and `b`. Integers wrap, and divide toward zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a * b`.
    Multiply,
    /// `a / b`.
    Divide,
    /// `a * b` plus the output's old value. A float product is rounded before the addition.
    MultiplyAdd,
}

/// How an accumulator `a` takes in an element `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// `a + b`. Integers wrap, 16-bit floats round once, and for bool it is OR.
    Sum,
    /// `a` only if it is greater; so `b`'s bits on a tie, on opposite zeros and when either is NaN. For bool it is OR.
    Max,
    /// `a` only if it is less, and otherwise `b`'s bits. For bool it is AND.
    Min,
}
