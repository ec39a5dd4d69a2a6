//! From a group's logits to its losses and their derivatives.

use crate::engine::{LANES, Lanes};
use crate::math::{exp_negative, ln, ln_1p, sigmoid};
use crate::model::likelihood::Likelihood;

/// The number of points that are processed together.
pub const GROUP: usize = 8;

/// One unit's values on a group of points.
pub type Activations = [Lanes<f32>; GROUP];

/// Adds the losses of the first `size` points to `sums`. If `share`, each point's weight in the mean loss, is given,
/// each logit is replaced by the derivative of the mean loss with respect to it.
#[inline(always)]
pub fn evaluate(
    likelihood: Likelihood,
    logits: &mut [Activations],
    targets: &[Activations],
    size: usize,
    sums: Option<&mut Lanes<f64>>,
    share: Option<f32>,
) {
    match likelihood {
        Likelihood::Bernoulli => {
            if let Some(sums) = sums {
                add_losses(&logits[0][..size], &targets[0], sums);
            }
            if let Some(share) = share {
                to_derivatives(&mut logits[0], &targets[0], share);
            }
        }
        Likelihood::Categorical(_) => softmax(logits, &targets[0], share.unwrap_or(0.0), sums),
        Likelihood::Gaussian { .. } => squared_error(logits, targets, size, share.unwrap_or(0.0), sums),
    }
}

#[inline(always)]
fn squared_error(
    outputs: &mut [Activations],
    targets: &[Activations],
    size: usize,
    share: f32,
    sums: Option<&mut Lanes<f64>>,
) {
    let mut squares = [0f32; LANES];
    for (output, target) in outputs.iter_mut().zip(targets) {
        for (output, target) in output.iter_mut().zip(target).take(size) {
            for lane in 0..LANES {
                let residual = output[lane] - target[lane];
                squares[lane] = residual.mul_add(residual, squares[lane]);
                output[lane] = residual * share;
            }
        }
        output[size..].fill([0.0; LANES]);
    }
    if let Some(sums) = sums {
        for lane in 0..LANES {
            sums[lane] += 0.5 * f64::from(squares[lane]);
        }
    }
}

/// Adds ln(1 + e⁻ᵐ) = max(−m, 0) + ln(1 + e^−|m|) over the margins m. The logarithms merge into one, of a product.
#[inline(always)]
fn add_losses(logits: &[Lanes<f32>], signs: &Activations, sums: &mut Lanes<f64>) {
    let (mut hinges, mut product_less_one) = ([0f32; LANES], [0f32; LANES]);
    for (logits, signs) in logits.iter().zip(signs) {
        for lane in 0..LANES {
            let negative_margin = -logits[lane] * signs[lane];
            hinges[lane] += if negative_margin < 0.0 { 0.0 } else { negative_margin };
            let small = exp_negative(-logits[lane].abs());
            product_less_one[lane] = product_less_one[lane].mul_add(small, product_less_one[lane] + small);
        }
    }
    for lane in 0..LANES {
        sums[lane] += f64::from(hinges[lane] + ln_1p(product_less_one[lane]));
    }
}

#[inline(always)]
fn to_derivatives(logits: &mut Activations, signs: &Activations, share: f32) {
    for (logit, &sign) in logits.as_flattened_mut().iter_mut().zip(signs.as_flattened()) {
        *logit = sigmoid(-*logit * sign) * (sign * -share);
    }
}

/// The softmax cross-entropy. `labels` count from 1, and a padding point with the label 0 adds nothing.
#[inline(always)]
fn softmax(logits: &mut [Activations], labels: &Activations, share: f32, sums: Option<&mut Lanes<f64>>) {
    const ALL: usize = GROUP * LANES;
    let labels = labels.as_flattened();
    let (mut top, mut total, mut shortfall) = ([f32::NEG_INFINITY; ALL], [0f32; ALL], [0f32; ALL]);
    for class in logits.iter() {
        for (top, &logit) in top.iter_mut().zip(class.as_flattened()) {
            *top = if logit > *top { logit } else { *top };
        }
    }
    for (number, class) in (1..=u8::MAX).map(f32::from).zip(logits.iter_mut()) {
        let class = &mut class.as_flattened_mut()[..ALL];
        for i in 0..ALL {
            // Multiplying instead of branching lets a non-finite logit propagate to the loss.
            shortfall[i] = (top[i] - class[i]).mul_add(f32::from(labels[i] == number), shortfall[i]);
            class[i] = exp_negative(class[i] - top[i]);
            total[i] += class[i];
        }
    }
    if let Some(sums) = sums {
        for i in 0..ALL {
            shortfall[i] = if labels[i] > 0.0 { shortfall[i] + ln(total[i]) } else { 0.0 };
        }
        for point in shortfall.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                sums[lane] += f64::from(point[lane]);
            }
        }
    }
    for i in 0..ALL {
        total[i] = if labels[i] > 0.0 { share / total[i] } else { 0.0 };
    }
    for (number, class) in (1..=u8::MAX).map(f32::from).zip(logits) {
        let class = &mut class.as_flattened_mut()[..ALL];
        for i in 0..ALL {
            class[i] = class[i].mul_add(total[i], if labels[i] == number { -share } else { 0.0 });
        }
    }
}
