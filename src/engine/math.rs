//! exp, log, sine and cosine in branch-free form, so that a loop over them vectorises.
//!
//! They use only correctly rounded operations, so every instruction set gives the same bits.

use std::f32::consts::{LN_2, LOG2_E, PI};

/// Horner's rule, highest power first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, &next| sum.mul_add(x, next))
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

/// The sine and cosine of πx, for |x| ≤ ½.
#[inline(always)]
pub fn sin_cos_pi(x: f32) -> (f32, f32) {
    let half = x * (PI / 2.0);
    let square = half * half;
    let sin = half * polynomial(square, [-1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0]);
    let cos = polynomial(square, [1.0 / 40320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    (2.0 * sin * cos, (-2.0 * sin).mul_add(sin, 1.0))
}

/// Zero for a number so small that decaying further would make it subnormal, and slow.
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
            let turn = i as f32 / 4000.0 - 0.5;
            let (sin, cos) = libm::sincos(std::f64::consts::PI * f64::from(turn));
            close(sin_cos_pi(turn).0, sin, 1.0);
            close(sin_cos_pi(turn).1, cos, 1.0);
        }
    }
}
