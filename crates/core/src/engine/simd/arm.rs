//! The vector operations in NEON. With the portable vector, the compiler leaves many of the multiply-adds scalar.
//!
//! Every 64-bit Arm processor has NEON, which is all that an `unsafe` intrinsic here needs.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::vector::{Quad, Vector};
use crate::engine::Lanes;

#[derive(Clone, Copy)]
pub struct Neon(float32x4_t);

impl Vector for Neon {
    const WIDTH: usize = 4;
    const HAS_32_REGISTERS: bool = true;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self(cast([value; 4]))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: NEON is always there.
        Self(unsafe { vaddq_f32(self.0, other.0) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, sum: Self) -> Self {
        // SAFETY: NEON is always there.
        Self(unsafe { vfmaq_f32(sum.0, self.0, factor.0) })
    }

    /// Uses a mask, since NEON's maximum would turn −0 into 0 and x86's does not.
    #[inline(always)]
    fn relu(self) -> Self {
        // SAFETY: NEON is always there.
        Self(cast(unsafe { vbicq_u32(cast(self.0), vcltzq_f32(self.0)) }))
    }

    #[inline(always)]
    fn where_positive(self, gate: Self) -> Self {
        // SAFETY: NEON is always there.
        Self(cast(unsafe { vandq_u32(cast(self.0), vcgtzq_f32(gate.0)) }))
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for four readable numbers.
        Self(unsafe { vld1q_f32(from) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for four writable numbers.
        unsafe { vst1q_f32(to, self.0) }
    }

    #[inline(always)]
    unsafe fn gather(quads: &[Quad], points: &Lanes<u32>) -> [Lanes<f32>; 4] {
        let mut columns = [[[0f32; 4]; 4]; 4];
        for (quarter, points) in points.as_chunks::<4>().0.iter().enumerate() {
            let mut rows: [float32x4_t; 4] = points.map(|point| cast(quads[point as usize]));
            for _ in 0..2 {
                let [a, b, c, d] = rows;
                // SAFETY: NEON is always there.
                rows = unsafe { [vzip1q_f32(a, c), vzip2q_f32(a, c), vzip1q_f32(b, d), vzip2q_f32(b, d)] };
            }
            columns.iter_mut().zip(rows).for_each(|(column, row)| column[quarter] = cast(row));
        }
        cast(columns)
    }
}
