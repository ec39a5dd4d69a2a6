//! The vector operations in AVX-512 and AVX2.
//!
//! Every `unsafe` here calls an intrinsic whose feature `dispatch` detected before it named the type.

use std::arch::x86_64::*;

use super::vector::Vector;
use crate::engine::Lanes;

#[derive(Clone, Copy)]
pub struct Avx512(__m512);

impl Vector for Avx512 {
    const WIDTH: usize = 16;
    const ROOMY: bool = true;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: AVX-512 was detected.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: AVX-512 was detected.
        Self(unsafe { _mm512_add_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, sum: Self) -> Self {
        // SAFETY: AVX-512 was detected.
        Self(unsafe { _mm512_fmadd_ps(self.0, factor.0, sum.0) })
    }

    #[inline(always)]
    fn relu(self) -> Self {
        // SAFETY: AVX-512 was detected.
        Self(unsafe { _mm512_max_ps(_mm512_setzero_ps(), self.0) })
    }

    #[inline(always)]
    fn where_positive(self, gate: Self) -> Self {
        // SAFETY: AVX-512 was detected.
        Self(unsafe { _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(_mm512_setzero_ps(), gate.0), self.0) })
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: AVX-512 was detected, and the caller vouches for the address.
        Self(unsafe { _mm512_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: AVX-512 was detected, and the caller vouches for the address.
        unsafe { _mm512_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    fn gather(column: &[f32], points: &Lanes<u32>) -> Lanes<f32> {
        let last = i32::try_from(column.len().wrapping_sub(1)).expect("a column of 1 to 2³¹ points");
        let mut values = [0.0; 16];
        // SAFETY: AVX-512 was detected, both arrays fill a register, and every index is clamped into the column.
        unsafe {
            let points = _mm512_min_epu32(_mm512_loadu_si512(points.as_ptr().cast()), _mm512_set1_epi32(last));
            _mm512_storeu_ps(values.as_mut_ptr(), _mm512_i32gather_ps::<4>(points, column.as_ptr()));
        }
        values
    }
}

#[derive(Clone, Copy)]
pub struct Avx2(__m256);

impl Vector for Avx2 {
    const WIDTH: usize = 8;
    const ROOMY: bool = false;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_add_ps(self.0, other.0) })
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, sum: Self) -> Self {
        // SAFETY: FMA was detected.
        Self(unsafe { _mm256_fmadd_ps(self.0, factor.0, sum.0) })
    }

    #[inline(always)]
    fn relu(self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_max_ps(_mm256_setzero_ps(), self.0) })
    }

    #[inline(always)]
    fn where_positive(self, gate: Self) -> Self {
        // SAFETY: AVX2 was detected.
        Self(unsafe { _mm256_and_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(_mm256_setzero_ps(), gate.0), self.0) })
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: AVX2 was detected, and the caller vouches for the address.
        Self(unsafe { _mm256_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: AVX2 was detected, and the caller vouches for the address.
        unsafe { _mm256_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    fn gather(column: &[f32], points: &Lanes<u32>) -> Lanes<f32> {
        let last = i32::try_from(column.len().wrapping_sub(1)).expect("a column of 1 to 2³¹ points");
        let [low, high]: [__m256i; 2] = bytemuck::cast(*points);
        // SAFETY: AVX2 was detected, and every index is clamped into the column.
        bytemuck::cast(unsafe {
            let last = _mm256_set1_epi32(last);
            [
                _mm256_i32gather_ps::<4>(column.as_ptr(), _mm256_min_epu32(low, last)),
                _mm256_i32gather_ps::<4>(column.as_ptr(), _mm256_min_epu32(high, last)),
            ]
        })
    }
}
