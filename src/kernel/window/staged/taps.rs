//! The taps of a staged window, in the order in which a fold takes them.

use bytemuck::{Pod, Zeroable};

use super::layout::Layout;
use crate::kernel::window::fold::{Order, is_odd};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tap {
    /// How far its cell is from the window's first.
    pub offset: u32,
    /// Its place among the weights of a channel.
    pub weight: u32,
}

// SAFETY: it is two integers with no padding.
unsafe impl Zeroable for Tap {}
// SAFETY: as above.
unsafe impl Pod for Tap {}

#[derive(Clone, Copy)]
pub struct Taps<'a> {
    pub all: &'a [Tap],
    /// The length of the first list.
    pub first: usize,
    /// Weights from one of a pair to the other.
    pub partner: usize,
}

pub fn list<'a>(layout: &Layout, order: Order, space: &'a mut [Tap]) -> Taps<'a> {
    let (width, phase_bits) = (&layout.sweep.width, layout.phase_bits);
    let (partner, total) = (1 << phase_bits, layout.tap_rows * width.kernel);
    // The second list grows down from the end, until the length of the first is known.
    let (mut first, mut second) = (0, total);
    let (mut strip, mut shift) = (0, 0);
    for row in 0..layout.tap_rows {
        for column in 0..width.kernel {
            let (cell, weight) = (column * width.dilation, row * width.kernel + column);
            let in_second = match order {
                Order::Rows | Order::Mirrored => false,
                Order::EvenAndOdd => is_odd(layout.sweep, row, column),
                Order::Pairs if width.dilation == 1 && column & partner != 0 => continue,
                Order::Pairs => width.dilation > 1 || column + partner >= width.kernel,
            };
            let row_start = strip * layout.strip_pitch + shift * layout.row_pitch;
            let offset = (cell & (partner - 1)) * layout.phase_pitch + row_start + (cell >> phase_bits);
            let weight = if order == Order::Mirrored { total - 1 - weight } else { weight };
            second -= usize::from(in_second);
            space[if in_second { second } else { first }] = Tap { offset: offset as u32, weight: weight as u32 };
            first += usize::from(!in_second);
        }
        (strip, shift) = if strip + 1 == layout.strips { (0, shift + layout.strip_shift) } else { (strip + 1, shift) };
    }
    space[first..total].reverse();
    Taps { all: &space[..first + total - second], first, partner }
}
