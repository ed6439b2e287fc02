//! A window that slides over each plane of a tensor: depthwise convolution and every kind of pooling.
//!
//! A [`Fold`] says what is computed over a window, its `Source` what the cells and the padding are, and a `Finish` what
//! becomes of the result. [`slide`] takes them along one of three routes:
//!
//! - [`rolling`], for small square windows at stride 1 or 2;
//! - [`staged`], for any other stride, dilation or insertion;
//! - [`direct`], for windows that are long and far apart, as in global pooling.

mod byte_sum;
mod columns;
mod direct;
mod extreme;
mod finish;
mod float_sum;
mod fold;
mod rolling;
mod source;
mod staged;
mod tiles;

pub use byte_sum::{ByteSum, ByteWeights, Narrow, Shifted};
pub use extreme::{Largest, Position, Winner};
pub use finish::{AddOld, Clamp, Keep, PerArea};
pub use float_sum::{FloatSum, FloatWeights};
pub use fold::Order;
pub use source::{Centred, FloatOrder, Ranked, Source};

use finish::Finish;
use fold::{Element, Fold};
use rolling::Rolling;
use staged::Layout;

use crate::error::Result;
use crate::shape::Axis;
use crate::threads::Threads;

/// Spare tasks let a worker that starts late leave some of its share to the others.
const TASKS_PER_WORKER: usize = 4;
/// Costs are estimated in cycles.
const CYCLES_PER_NANO: usize = 3;

/// The windows of one call. Those that reach past the extended map find padding there.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub height: Axis,
    pub width: Axis,
    pub output_height: usize,
    pub output_width: usize,
    /// Output planes in one image, after which weights and biases repeat.
    pub channels: usize,
    /// Consecutive output planes that read one input plane.
    pub multiplier: usize,
}

impl Sweep {
    /// Where the input of an output plane starts.
    #[inline(always)]
    fn input_start(&self, plane: usize) -> usize {
        (if self.multiplier == 1 { plane } else { plane / self.multiplier }) * self.height.input * self.width.input
    }

    #[inline(always)]
    fn channel_of(&self, plane: usize) -> usize {
        if plane < self.channels { plane } else { plane % self.channels }
    }

    #[inline(always)]
    fn channel_after(&self, channel: usize) -> usize {
        if channel + 1 == self.channels { 0 } else { channel + 1 }
    }

    #[inline(always)]
    pub fn inserts(&self) -> bool {
        self.height.insert | self.height.insert_last | self.width.insert | self.width.insert_last != 0
    }
}

/// Fills `output`, which is whole planes, with the fold of each window.
pub fn slide<F: Fold, E: Finish<F::Output>>(
    threads: Threads,
    sweep: &Sweep,
    fold: &F,
    finish: &E,
    input: &[Element<F>],
    output: &mut [F::Output],
) -> Result {
    if output.is_empty() {
        return Ok(());
    }
    let mut sweep = *sweep;
    let empty = sweep.height.input == 0 || sweep.width.input == 0;
    // The stride of a lone window means nothing, and should not shape the plan.
    for (axis, outputs) in [(&mut sweep.height, sweep.output_height), (&mut sweep.width, sweep.output_width)] {
        axis.stride = if outputs == 1 { 1 } else { axis.stride };
        if empty {
            *axis = Axis { insert: 0, insert_last: 0, ..*axis };
        }
    }
    let (sweep, plane) = (&sweep, sweep.output_height * sweep.output_width);
    let planes = output.len() / plane;
    assert!(planes * plane == output.len() && sweep.input_start(planes - 1 + sweep.multiplier) <= input.len());

    // Only the shape of a plane decides the route, so that results cannot depend on the batch.
    if let Some(rolling) = &Rolling::new(sweep, fold, planes) {
        let (unit, scratch_bytes) = (rolling.tiling.unit(sweep), rolling.scratch_bytes());
        return share(
            threads,
            rolling.cycles.saturating_mul(planes),
            unit,
            scratch_bytes,
            output,
            |start, output, scratch| {
                rolling.run(fold, finish, input, start, output, scratch);
            },
        );
    }
    let direct_cycles = direct::cycles::<F>(sweep);
    if let Some(layout) = &Layout::new(sweep, fold, planes).filter(|layout| layout.cycles <= direct_cycles) {
        let (unit, scratch_bytes) = (layout.tiling.unit(sweep), layout.scratch_bytes::<F>());
        return share(
            threads,
            layout.cycles.saturating_mul(planes),
            unit,
            scratch_bytes,
            output,
            |start, output, scratch| {
                staged::run(layout, fold, finish, input, start, output, scratch);
            },
        );
    }
    let unit = plane * if planes >= 2 * direct::GROUP { direct::GROUP } else { 1 };
    share(threads, direct_cycles.saturating_mul(planes), unit, 0, output, |start, output, _| {
        direct::reduce(sweep, fold, finish, input, start / plane, output);
    })
}

/// Calls `task` with parts of `output` that are multiples of `unit`, and with where each starts.
#[inline(always)]
fn share<T: Send>(
    threads: Threads,
    cycles: usize,
    unit: usize,
    scratch_bytes: usize,
    output: &mut [T],
    task: impl Fn(usize, &mut [T], &mut [u8]) + Sync,
) -> Result {
    let (workers, len) = (threads.workers_for((cycles / CYCLES_PER_NANO) as u64), output.len());
    let part = if workers == 1 { len } else { len.div_ceil(workers * TASKS_PER_WORKER).next_multiple_of(unit) };
    threads.for_each_chunk(workers, output, part, scratch_bytes, |index, output, scratch| {
        task(index * part, output, scratch)
    })
}
