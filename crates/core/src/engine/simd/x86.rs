//! The vector operations in AVX-512 and AVX2.
//!
//! Every `unsafe` here calls an intrinsic whose feature was detected: either the caller vouches for that, or a
//! value of the type shows it. See the contract of [`Vector`].
//!
//! Loads and stores go through arrays, because with debug assertions the intrinsics check their pointers at every call.

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast;

use super::vector::{Quad, Vector};
use crate::engine::Lanes;

#[derive(Clone, Copy)]
pub struct Avx512(__m512);

impl Vector for Avx512 {
    const WIDTH: usize = 16;
    const HAS_32_REGISTERS: bool = true;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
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
        // SAFETY: the caller vouches for the address, and any bits make a vector.
        Self(unsafe { transmute::<[f32; 16], __m512>(from.cast::<[f32; 16]>().read()) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the address, and any bits make an `f32`.
        unsafe { to.cast::<[f32; 16]>().write(transmute::<__m512, [f32; 16]>(self.0)) }
    }

    #[inline(always)]
    unsafe fn gather(quads: &[Quad], points: &Lanes<u32>) -> [Lanes<f32>; 4] {
        // SAFETY: AVX-512 was detected, and any bits make an `f32`.
        unsafe {
            let mut rows = [_mm512_setzero_ps(); 4];
            for (lane, row) in rows.iter_mut().enumerate() {
                *row = _mm512_castps128_ps512(cast(quads[points[lane] as usize]));
                *row = _mm512_insertf32x4::<1>(*row, cast(quads[points[lane + 4] as usize]));
                *row = _mm512_insertf32x4::<2>(*row, cast(quads[points[lane + 8] as usize]));
                *row = _mm512_insertf32x4::<3>(*row, cast(quads[points[lane + 12] as usize]));
            }
            for _ in 0..2 {
                let [a, b, c, d] = rows;
                rows = [
                    _mm512_unpacklo_ps(a, c),
                    _mm512_unpackhi_ps(a, c),
                    _mm512_unpacklo_ps(b, d),
                    _mm512_unpackhi_ps(b, d),
                ];
            }
            transmute::<[__m512; 4], _>(rows)
        }
    }
}

#[derive(Clone, Copy)]
pub struct Avx2(__m256);

impl Vector for Avx2 {
    const WIDTH: usize = 8;
    const HAS_32_REGISTERS: bool = false;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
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
        // SAFETY: the caller vouches for the address, and any bits make a vector.
        Self(unsafe { transmute::<[f32; 8], __m256>(from.cast::<[f32; 8]>().read()) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the address, and any bits make an `f32`.
        unsafe { to.cast::<[f32; 8]>().write(transmute::<__m256, [f32; 8]>(self.0)) }
    }

    #[inline(always)]
    unsafe fn gather(quads: &[Quad], points: &Lanes<u32>) -> [Lanes<f32>; 4] {
        // SAFETY: AVX2 was detected.
        unsafe {
            let mut columns = [[_mm256_setzero_ps(); 2]; 4];
            for (half, points) in points.as_chunks::<8>().0.iter().enumerate() {
                let mut rows = [_mm256_setzero_ps(); 4];
                for (lane, row) in rows.iter_mut().enumerate() {
                    *row = _mm256_set_m128(cast(quads[points[lane + 4] as usize]), cast(quads[points[lane] as usize]));
                }
                for _ in 0..2 {
                    let [a, b, c, d] = rows;
                    rows = [
                        _mm256_unpacklo_ps(a, c),
                        _mm256_unpackhi_ps(a, c),
                        _mm256_unpacklo_ps(b, d),
                        _mm256_unpackhi_ps(b, d),
                    ];
                }
                columns.iter_mut().zip(rows).for_each(|(column, row)| column[half] = row);
            }
            cast(columns)
        }
    }
}
