//! Chooses the instruction set once, and runs code compiled for it.

use std::sync::LazyLock;

use super::vector::{Portable, Vector};
use crate::error::{Error, Result};

/// The environment variable that selects a narrower instruction set than the best, for tests and benchmarks.
const OVERRIDE: &str = "MOONBAYES_ISA";

#[derive(Clone, Copy)]
enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

/// The instruction sets that this processor supports, best first.
fn available() -> Vec<(&'static str, InstructionSet)> {
    let mut sets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
            sets.push(("avx512", InstructionSet::Avx512));
        }
        sets.push(("avx2", InstructionSet::Avx2));
    }
    sets.extend([
        #[cfg(target_arch = "aarch64")]
        ("neon", InstructionSet::Neon),
        ("portable", InstructionSet::Portable),
    ]);
    sets
}

static CHOSEN: LazyLock<Option<(&str, InstructionSet)>> = LazyLock::new(|| {
    let wanted = std::env::var(OVERRIDE).unwrap_or_default();
    available().into_iter().find(|(name, _)| wanted.is_empty() || wanted == *name)
});

/// The name of the instruction set in use.
pub fn instruction_set() -> Result<&'static str> {
    CHOSEN.map(|(name, _)| name).ok_or_else(|| {
        let names: Vec<_> = available().into_iter().map(|(name, _)| name).collect();
        Error::Input(format!("{OVERRIDE} must be one that this processor has: {}", names.join(", ")))
    })
}

/// Work written once for every vector type. `run` must be `#[inline(always)]` to take on the instruction set.
pub trait Job {
    type Output;

    /// # Safety
    /// The processor must have the features of `V`.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

#[inline]
pub fn dispatch<J: Job>(job: J) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512dq,avx2,fma")]
    fn avx512<J: Job>(job: J) -> J::Output {
        // SAFETY: this function runs only with those features.
        unsafe { job.run::<super::x86::Avx512>() }
    }
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn avx2<J: Job>(job: J) -> J::Output {
        // SAFETY: this function runs only with those features.
        unsafe { job.run::<super::x86::Avx2>() }
    }
    // Kept apart from the portable code, so that tests/arm.sh can find its instructions.
    #[cfg(target_arch = "aarch64")]
    #[inline(never)]
    fn neon<J: Job>(job: J) -> J::Output {
        // SAFETY: every 64-bit Arm has NEON.
        unsafe { job.run::<super::arm::Neon>() }
    }
    match CHOSEN.map_or(InstructionSet::Portable, |(_, set)| set) {
        // SAFETY: `available` lists this set only where it detected these features.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx512 => unsafe { avx512(job) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        InstructionSet::Avx2 => unsafe { avx2(job) },
        #[cfg(target_arch = "aarch64")]
        InstructionSet::Neon => neon(job),
        // SAFETY: the portable vector needs no feature.
        InstructionSet::Portable => unsafe { job.run::<Portable>() },
    }
}

/// Runs plain loops compiled for the chosen instruction set. Mark the closure `#[inline(always)]`.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Plain<F>(F);
    impl<R, F: FnOnce() -> R> Job for Plain<F> {
        type Output = R;

        #[inline(always)]
        unsafe fn run<V: Vector>(self) -> R {
            self.0()
        }
    }
    dispatch(Plain(work))
}
