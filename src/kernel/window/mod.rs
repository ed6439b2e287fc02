//! A window that slides over each plane of a tensor: depthwise convolution and every kind of pooling.
//!
//! A tile of the input is *staged* with its padding, and split by the phases of the stride. In that copy each tap lies at
//! one distance from every output, so a [`Fold`] runs over rows and planes as over one long line, with its lanes full
//! however narrow the map is. The few results that fall between rows are dropped when the others are *emitted*.
//!
//! That wastes work on windows that are long and far apart, as in global pooling. Those are reduced *directly*.

mod byte_sum;
mod direct;
mod emit;
mod extreme;
mod float_sum;
mod fold;
mod layout;
mod source;
mod stage;
mod taps;
mod tiles;

pub use byte_sum::{ByteSum, ByteWeights, Shifted};
pub use emit::{AddOld, Keep, PerArea};
pub use extreme::{Largest, Position, Winner};
pub use float_sum::{FloatSum, FloatWeights};
pub use source::{Centred, FloatOrder, Ranked};
pub use taps::Order;

use emit::Finish;
use fold::{Element, Fold};
use layout::Layout;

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
    fn channel_after(&self, channel: usize) -> usize {
        if channel + 1 == self.channels { 0 } else { channel + 1 }
    }

    #[inline(always)]
    pub fn inserts(&self) -> bool {
        self.height.insert | self.height.insert_last | self.width.insert | self.width.insert_last != 0
    }
}

/// Fills `output`, which is whole planes, with the fold of each window.
pub fn slide<F: Fold>(
    threads: Threads,
    sweep: &Sweep,
    fold: &F,
    finish: &impl Finish<F::Output>,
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
    let direct_cycles = direct::cycles::<F>(sweep);
    let layout = Layout::new(sweep, fold, planes).filter(|layout| layout.cycles <= direct_cycles);
    let cycles = layout.as_ref().map_or(direct_cycles, |layout| layout.cycles);
    let workers = threads.workers_for((cycles.saturating_mul(planes) / CYCLES_PER_NANO) as u64);
    let len = output.len();
    let task_len = |unit: usize| match workers {
        1 => len,
        _ => len.div_ceil(workers * TASKS_PER_WORKER).next_multiple_of(unit),
    };

    let Some(layout) = &layout else {
        let task_len = task_len(plane * (planes / workers).clamp(1, direct::GROUP));
        return threads.for_each_chunk(workers, output, task_len, 0, |task, output, _| {
            direct::reduce(sweep, fold, finish, input, task * task_len / plane, output);
        });
    };
    let task_len = task_len(if layout.banded { sweep.output_width } else { plane });
    threads.for_each_chunk(workers, output, task_len, layout.scratch_bytes::<F>(), |task, output, scratch| {
        tiles::run(layout, fold, finish, input, task * task_len, output, scratch);
    })
}
