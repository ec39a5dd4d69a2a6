//! The few operations that the kernel needs of a vector register, and their portable form.

use std::array::from_fn;

use crate::engine::Lanes;

/// Four columns of one data point.
pub type Quad = [f32; 4];

/// Each operation is exact or correctly rounded, so all implementations give the same bits.
///
/// # The contract
/// A value of the type is the proof that the processor has its features. So the functions that make one, or that run
/// without one, are `unsafe` and require those features; the methods that are given one are safe.
pub trait Vector: Copy {
    /// Lanes in one register; divides 16.
    const WIDTH: usize;
    /// Whether there are 32 registers, enough for a 4 × 4 tile of sums.
    const HAS_32_REGISTERS: bool;

    /// # Safety
    /// The processor must have the type's features.
    unsafe fn splat(value: f32) -> Self;

    fn add(self, other: Self) -> Self;
    /// self·factor + sum, rounded once.
    fn mul_add(self, factor: Self, sum: Self) -> Self;
    /// max(self, 0), letting NaN through.
    fn relu(self) -> Self;
    /// Self where `gate` is positive, and zero elsewhere.
    fn where_positive(self, gate: Self) -> Self;

    /// # Safety
    /// The processor must have the type's features, and `WIDTH` numbers must be readable at `from`.
    unsafe fn load(from: *const f32) -> Self;

    /// # Safety
    /// `WIDTH` numbers must be writable at `to`.
    unsafe fn store(self, to: *mut f32);

    /// Looks each lane's point up, and returns the four columns. Whole quads and a transposition are several
    /// times quicker than x86's gather instruction.
    ///
    /// # Safety
    /// The processor must have the type's features.
    #[inline(always)]
    unsafe fn gather(quads: &[Quad], points: &Lanes<u32>) -> [Lanes<f32>; 4] {
        from_fn(|column| from_fn(|lane| quads[points[lane] as usize][column]))
    }
}

/// Plain arithmetic on four lanes, for any other processor.
#[derive(Clone, Copy)]
pub struct Portable([f32; 4]);

impl Vector for Portable {
    const WIDTH: usize = 4;
    const HAS_32_REGISTERS: bool = false;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] + other.0[i]))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, sum: Self) -> Self {
        Self(from_fn(|i| self.0[i].mul_add(factor.0[i], sum.0[i])))
    }

    #[inline(always)]
    fn relu(self) -> Self {
        Self(self.0.map(|x| if x < 0.0 { 0.0 } else { x }))
    }

    #[inline(always)]
    fn where_positive(self, gate: Self) -> Self {
        Self(from_fn(|i| if gate.0[i] > 0.0 { self.0[i] } else { 0.0 }))
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for four readable numbers.
        Self(unsafe { from.cast::<[f32; 4]>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for four writable numbers.
        unsafe { to.cast::<[f32; 4]>().write(self.0) }
    }
}
