//! Prints one core's peak rate of `f32` multiply-adds a second, in AVX-512 if it has that and in AVX2 otherwise.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::time::Instant;

const ROUNDS: usize = 50_000_000;
/// Independent sums, enough to hide the latency of two pipelines.
const SUMS: usize = 12;

#[inline(always)]
fn rate<V: Copy>(value: V, mul_add: impl Fn(V, V, V) -> V) -> f64 {
    let factor = black_box(value);
    let mut sums = black_box([value; SUMS]);
    let began = Instant::now();
    for _ in 0..ROUNDS {
        sums.iter_mut().for_each(|sum| *sum = mul_add(factor, factor, *sum));
    }
    black_box(sums);
    (ROUNDS * SUMS * size_of::<V>() / 4) as f64 / began.elapsed().as_secs_f64()
}

#[cfg(target_feature = "avx512f")]
#[target_feature(enable = "avx512f")]
fn once() -> f64 {
    rate(_mm512_set1_ps(0.5), |a, b, c| _mm512_fmadd_ps(a, b, c))
}

#[cfg(not(target_feature = "avx512f"))]
#[target_feature(enable = "avx2,fma")]
fn once() -> f64 {
    rate(_mm256_set1_ps(0.5), |a, b, c| _mm256_fmadd_ps(a, b, c))
}

fn main() {
    println!("{}", (0..5).map(|_| unsafe { once() }).fold(0.0, f64::max));
}
