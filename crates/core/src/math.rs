//! exp, log, sine, cosine and the activations in branch-free form, so that a loop over them vectorises.
//!
//! They use only correctly rounded operations, so every instruction set gives the same bits.

use std::f32::consts::{LN_2, LOG2_E, PI};

/// Horner's rule, highest power first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    // A `fold` may not be inlined, and would then lose the caller's instruction set.
    let mut sum = coefficients[0];
    for &next in &coefficients[1..] {
        sum = sum.mul_add(x, next);
    }
    sum
}

/// eˣ for x ≤ 0, to 3e-7 relative. Below −40 it stays at e⁻⁴⁰, which keeps what follows clear of subnormals.
#[inline(always)]
pub fn exp_negative(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to a whole number and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = if x < -40.0 { -40.0 } else { x };
    let shifted = x.mul_add(LOG2_E, ROUND);
    let rest = (shifted - ROUND).mul_add(-LN_2, x);
    let series = polynomial(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// The logistic function 1/(1 + e⁻ˣ).
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    let small = exp_negative(-x.abs());
    (if x > 0.0 { 1.0 } else { small }) / (1.0 + small)
}

/// ln x for a positive normal x, from the series of 2·artanh((m − 1)/(m + 1)) with the mantissa m in [√½, √2).
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    const ROOT_HALF: i32 = 0x3F35_04F3;
    let exponent = (x.to_bits() as i32).wrapping_sub(ROOT_HALF) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32).wrapping_sub(exponent << 23) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    (exponent as f32).mul_add(LN_2, s * series)
}

/// ln(1 + x) for x ≥ 0. The second term restores what rounding 1 + x lost.
#[inline(always)]
pub fn ln_1p(x: f32) -> f32 {
    let sum = 1.0 + x;
    ln(sum) + (x - (sum - 1.0)) / sum
}

/// tanh x and its derivative. Near zero the series keeps the digits that 1 − e⁻²ˣ would lose.
#[inline(always)]
pub fn tanh(x: f32) -> (f32, f32) {
    let small = exp_negative(-2.0 * x.abs());
    let series = x * polynomial(x * x, [-17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0]);
    let value = if x.abs() >= 0.2 { ((1.0 - small) / (1.0 + small)).copysign(x) } else { series };
    (value, (-value).mul_add(value, 1.0))
}

/// x·Φ(x) and its derivative, with Φ to 1e-7 by Abramowitz and Stegun's 26.2.17.
#[inline(always)]
pub fn gelu(x: f32) -> (f32, f32) {
    let density = if x.abs() < 6.5 { 0.398_942_3 * exp_negative(-0.5 * x * x) } else { 0.0 };
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let tail = density * t * polynomial(t, [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53]);
    let below = if x > 0.0 { 1.0 - tail } else { tail };
    (x * below, x.mul_add(density, below))
}

/// The sine and cosine of πx, for |x| ≤ ½.
#[inline(always)]
pub fn sin_cos_pi(x: f32) -> (f32, f32) {
    let half = x * (PI / 2.0);
    let square = half * half;
    let sin = half * polynomial(square, [-1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]);
    let cos = polynomial(square, [1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    (2.0 * sin * cos, (-2.0 * sin).mul_add(sin, 1.0))
}

/// Flushes a tiny number to zero, before further decay makes it subnormal and slow.
#[inline(always)]
pub fn flush(x: f32) -> f32 {
    if x.abs() < 1e-30 { 0.0 } else { x }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_matches_libm_across_its_range() {
        let close = |ours: f32, exact: f64, scale: f64| {
            assert!((f64::from(ours) - exact).abs() <= 1e-6 * scale, "{ours} is not {exact}");
        };
        for i in 0..=4000 {
            let x = i as f32 / 100.0;
            let exact = libm::exp(-f64::from(x));
            close(exp_negative(-x), exact, exact);
            for y in [exact as f32, x * 6.0] {
                close(ln_1p(y), libm::log1p(y.into()), libm::log1p(y.into()));
            }
            for y in [x / 4.0, -x / 4.0, -x * 1e-6] {
                let exact = libm::tanh(y.into());
                let below = crate::stats::normal_cdf(y.into());
                let density = libm::exp(-0.5 * f64::from(y).powi(2)) / std::f64::consts::TAU.sqrt();
                close(tanh(y).0, exact, exact.abs());
                close(tanh(y).1, 1.0 - exact * exact, 1.0);
                close(gelu(y).0, f64::from(y) * below, f64::from(y).abs());
                close(gelu(y).1, below + f64::from(y) * density, 1.0);
            }
            let turn = i as f32 / 4000.0 - 0.5;
            let (sin, cos) = libm::sincos(std::f64::consts::PI * f64::from(turn));
            close(sin_cos_pi(turn).0, sin, 1.0);
            close(sin_cos_pi(turn).1, cos, 1.0);
        }
    }
}
