//! Kernels through the safe API, on data in cache: for comparing one build with another.

use std::hint::black_box;
use std::time::Duration;

use cpukern::ops::{arithmetic, resize};
use cpukern::{Arithmetic, Operand, Saturation, Threads};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn time<T>(criterion: &mut Criterion, family: &str, case: &str, elements: usize, mut call: impl FnMut() -> T) {
    let mut group = criterion.benchmark_group(family);
    group.throughput(Throughput::Elements(elements as u64));
    group.bench_function(case, |bencher| bencher.iter(&mut call));
}

fn elementwise(criterion: &mut Criterion) {
    for len in [100, 4096] {
        let case = len.to_string();
        let sums: Vec<i32> = (0..len as i32).map(|index| index.wrapping_mul(40_503)).collect();
        let mut bytes = vec![0; len];
        let saturation = Saturation { shift: 11, round: true, signed: true };
        time(criterion, "saturate", &case, len, || {
            resize::saturate_to_8_bits(black_box(&sums), saturation, black_box(&mut bytes)).unwrap()
        });

        let (addends, mut totals) = (vec![0.5; len], vec![0.0; len]);
        time(criterion, "add_f32", &case, len, || {
            let addends = Operand::Slice(black_box(&addends));
            arithmetic::arithmetic_f32(Arithmetic::Add, addends, addends, black_box(&mut totals)).unwrap()
        });
    }
}

/// What a parallel loop costs when its tasks do nothing.
fn dispatch(criterion: &mut Criterion) {
    for workers in [1, 2] {
        time(criterion, "dispatch", &workers.to_string(), workers, || {
            Threads::Pool.for_each(black_box(workers), workers, 4096, |_, scratch| _ = black_box(scratch)).unwrap()
        });
    }
}

criterion_group! {
    name = kernels;
    config = Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(500));
    targets = elementwise, dispatch
}
criterion_main!(kernels);
