//! The transforms of Winograd's F(4x4, 3x3), with channels in the lanes.
//!
//! A *tile* is 4 x 4 outputs. Its 6 x 6 inputs and the 3 x 3 filter each become 36 values, one for each *position*. Their
//! 36 products, summed over the channels, turn into the 16 outputs, which would otherwise take 144.

mod domain;
mod filters;
mod fused;
mod inputs;
mod outputs;

pub use domain::{Domain, Floats, Integers};
pub use filters::transform_filters;
pub use fused::{FusedProducts, ROW_BYTES};
pub use inputs::{InputMap, transform_inputs};
pub use outputs::{OutputMap, transform_outputs};

/// Outputs along a tile's side.
pub const TILE: usize = 4;
/// Inputs along a tile's side.
pub const WINDOW: usize = 6;
pub const POSITIONS: usize = WINDOW * WINDOW;
pub const TAPS: usize = 9;
/// The width of a panel of weights that are yet to be transformed: the lanes of the widest vector.
pub const PANEL_FILTERS: usize = 16;

/// Transformed values: for each position, a matrix with a row for each tile or each step of the depth.
#[derive(Clone, Copy, Debug)]
pub struct Positions {
    pub start: *mut u8,
    /// Bytes from one position to the next.
    pub position_bytes: usize,
    /// Bytes from one row to the next.
    pub row_bytes: usize,
}

impl Positions {
    #[inline(always)]
    pub fn at(&self, position: usize, row: usize) -> *mut u8 {
        self.start.wrapping_add(position * self.position_bytes + row * self.row_bytes)
    }

    #[inline(always)]
    pub fn after_rows(self, rows: usize) -> Self {
        Self { start: self.at(0, rows), ..self }
    }
}

/// Applies a transform of `$from` values into `$to` down the columns of a square and then along its rows.
macro_rules! in_both_axes {
    ($transform:ident: $from:tt => $to:tt, |$y:ident, $x:ident| $read:expr, |$value:ident| $write:expr) => {{
        use $crate::kernel::winograd::each;
        let columns = each!($x < $from => $transform(each!($y < $from => $read)));
        each!($y < $to => {
            let row = $transform(each!($x < $from => columns[$x][$y]));
            each!($x < $to => {
                let $value = row[$x];
                $write
            })
        });
    }};
}

/// The array of `$value` for each `$index`. Unlike a loop it is always unrolled, so vectors stay in registers.
macro_rules! each {
    ($index:ident < 3 => $value:expr) => { each!($index, $value, 0 1 2) };
    ($index:ident < 4 => $value:expr) => { each!($index, $value, 0 1 2 3) };
    ($index:ident < 6 => $value:expr) => { each!($index, $value, 0 1 2 3 4 5) };
    ($index:ident, $value:expr, $($number:literal)*) => {
        [$({
            let $index: usize = $number;
            $value
        }),*]
    };
}

use {each, in_both_axes};
