//! A window that slides over each plane of a tensor: depthwise convolution and every kind of pooling.
//!
//! A `Fold` says what is computed over a window, its `Source` what the cells and the padding are, and a `Finish` what
//! becomes of the result. [`slide`] takes them along one of four routes:
//!
//! - [`rolling`], for small square windows at stride 1 or 2;
//! - [`stacked`], for many small planes, and for heavy windows;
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
mod stacked;
mod staged;
mod tiles;

pub use byte_sum::{ByteSum, ByteWeights, Narrow, Shifted};
pub use extreme::{Largest, Position, Winner};
pub use finish::{AddOld, Clamp, Keep, PerArea};
pub use float_sum::{FloatSum, FloatWeights};
pub use fold::Order;
pub use source::{Centred, FloatOrder, Ranked, Source};

use finish::Finish;
use fold::Element;
use rolling::Rolling;
use stacked::{SETUP_CYCLES, Stack, Stackable};
use staged::Layout;

use crate::error::Result;
use crate::shape::Axis;
use crate::threads::Threads;

/// Spare tasks let a worker that starts late leave some of its share to the others.
const TASKS_PER_WORKER: usize = 4;
/// Costs are estimated in cycles. Assuming a fast clock keeps a job that barely repays sharing on one thread.
const CYCLES_PER_NANO: usize = 4;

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
pub fn slide<F: Stackable, E: Finish<F::Output>>(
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
    let only_inserted = sweep.inserts() && (sweep.height.input == 0 || sweep.width.input == 0);
    // The stride of a lone window means nothing, and should not shape the plan.
    for (axis, outputs) in [(&mut sweep.height, sweep.output_height), (&mut sweep.width, sweep.output_width)] {
        axis.stride = if outputs == 1 { 1 } else { axis.stride };
        if only_inserted {
            *axis = Axis { input: 0, insert: 0, insert_last: axis.unpadded().len(), ..*axis };
        }
    }
    let (sweep, plane) = (&sweep, sweep.output_height * sweep.output_width);
    let planes = output.len() / plane;
    assert!(planes * plane == output.len() && sweep.input_start(planes - 1 + sweep.multiplier) <= input.len());

    // The batch has no say in the route, so that results cannot depend on it.
    let route = Route::new(sweep, fold, planes);
    let (cycles, unit, scratch_bytes) = match &route {
        Route::Rolling(rolling) => (rolling.cycles, rolling.tiling.unit(sweep), rolling.scratch_bytes()),
        Route::Stacked(stack) => (stack.cycles, stack.lanes * plane, stack.parts().iter().sum()),
        Route::Staged(layout) => (layout.cycles, layout.tiling.unit(sweep), layout.scratch_bytes::<F>()),
        &Route::Direct(cycles) => (cycles, plane * if planes >= 2 * direct::GROUP { direct::GROUP } else { 1 }, 0),
    };
    let (workers, len) = (threads.workers_for((cycles.saturating_mul(planes) / CYCLES_PER_NANO) as u64), output.len());
    let part = if workers == 1 { len } else { len.div_ceil(workers * TASKS_PER_WORKER).next_multiple_of(unit) };
    threads.for_each_chunk(workers, output, part, scratch_bytes, |index, output, scratch| match &route {
        Route::Rolling(rolling) => rolling.run(fold, finish, input, index * part, output, scratch),
        Route::Stacked(stack) => stack.run(fold, finish, input, index * part, output, scratch),
        Route::Staged(layout) => staged::run(layout, fold, finish, input, index * part, output, scratch),
        Route::Direct(_) => direct::reduce(sweep, fold, finish, input, index * part / plane, output),
    })
}

/// As [`slide`], for an operation of several passes, which must not fail once it has written something. If memory is short,
/// it takes the route that needs none. The sweep inserts nothing.
pub fn slide_without_failing<F: Stackable, E: Finish<F::Output>>(
    threads: Threads,
    sweep: &Sweep,
    fold: &F,
    finish: &E,
    input: &[Element<F>],
    output: &mut [F::Output],
) {
    if slide(threads, sweep, fold, finish, input, output).is_err() {
        direct::reduce(sweep, fold, finish, input, 0, output);
    }
}

enum Route<'a, F: Stackable> {
    Rolling(Rolling<'a, F>),
    Stacked(Stack<'a>),
    Staged(Layout<'a>),
    /// With the estimated cost of a plane.
    Direct(usize),
}

impl<'a, F: Stackable> Route<'a, F> {
    /// The cheapest, by their estimates.
    #[inline(always)]
    fn new(sweep: &'a Sweep, fold: &F, planes: usize) -> Self {
        let (cycles, route) = if let Some(rolling) = Rolling::new(sweep, fold, planes) {
            (rolling.cycles, Self::Rolling(rolling))
        } else {
            let direct = direct::cycles::<F>(sweep);
            let layout = Layout::new(sweep, fold, planes).filter(|layout| layout.cycles <= direct);
            layout.map_or((direct, Self::Direct(direct)), |layout| (layout.cycles, Self::Staged(layout)))
        };
        if cycles.saturating_mul(sweep.channels) <= 2 * SETUP_CYCLES {
            return route;
        }
        Stack::new(sweep, fold).filter(|stack| stack.cycles < cycles).map_or(route, Self::Stacked)
    }
}
