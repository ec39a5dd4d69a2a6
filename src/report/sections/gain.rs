//! Does tempering bring the cluster masses nearer to the posterior's?

use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::{Gain, MIN_GAIN};

use crate::text::number;

/// What a gain in KL shows, allowing for its error and for its size.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Gain,
    Loss,
    Neither,
}

fn sign(gain: Estimate) -> Sign {
    if gain.low() > 0.0 && gain.value >= MIN_GAIN {
        Sign::Gain
    } else if gain.high() < 0.0 && gain.value <= -MIN_GAIN {
        Sign::Loss
    } else {
        Sign::Neither
    }
}

pub struct GainAnswer {
    pub answer: &'static str,
    /// The numbers behind the answer, in words.
    pub reason: String,
}

/// Whether tempering lowers KL. `None` without a posterior.
pub fn in_words(mass_comparison: &MassComparison) -> Option<GainAnswer> {
    let own = mass_comparison.audit.tempering?;
    if own.gain.value.is_nan() {
        return Some(GainAnswer { answer: "Undecided.", reason: "Tempered SGD has no masses here.".to_owned() });
    }
    let fine = mass_comparison.fine_partition.as_ref().filter(|fine| !fine.tempering.gain.value.is_nan());
    let uniform = match sign(own.gain_over_uniform) {
        Sign::Gain => "would do worse",
        Sign::Loss => "would do better",
        Sign::Neither => "would do about as well",
    };
    let [tempering, control] = changes(&own);
    let mut reason = format!(
        "It {tempering}, and the control, which has no diffusion theory, {control}. Uniform masses in place of SGD's {uniform} (KL {}).",
        number(own.kl_uniform.value)
    );
    if let Some(fine) = fine {
        let [tempering, control] = changes(&fine.tempering);
        reason += &format!(" On {} clusters it {tempering}, and the control {control}.", fine.k);
    }
    Some(GainAnswer { answer: answer(&own, fine.map(|fine| &fine.tempering)), reason })
}

fn answer(own: &Gain, fine: Option<&Gain>) -> &'static str {
    match (sign(own.gain), fine.map(|fine| sign(fine.gain))) {
        (Sign::Gain, Some(Sign::Loss)) | (Sign::Loss, Some(Sign::Gain)) => "That depends on the clusters.",
        (Sign::Gain, _) if own.gain_over_control.value.is_nan() => "Yes.",
        (Sign::Gain, _) if sign(own.gain_over_control) == Sign::Gain => "Yes, and more than the control does.",
        (Sign::Gain, _) => "Yes, but no more than the control does.",
        (Sign::Loss, _) => "No, it takes them further away.",
        (Sign::Neither, Some(Sign::Gain)) => "Only on finer clusters.",
        (Sign::Neither, _) if (own.gain.high() - own.gain.low()).is_finite() => "Not measurably.",
        (Sign::Neither, _) => "Undecided.",
    }
}

/// What tempering does to KL, and what the control does.
fn changes(gains: &Gain) -> [String; 2] {
    let of_control = Estimate::without_interval(gains.gain.value - gains.gain_over_control.value);
    [gains.gain, of_control].map(|gain| {
        if gain.value.is_nan() {
            "has no masses".to_owned()
        } else if gain.value < 0.0 {
            format!("raises KL by {}", -gain)
        } else {
            format!("lowers KL by {gain}")
        }
    })
}

#[cfg(test)]
mod tests {
    use moonbayes_core::stats::Interval;

    use super::*;

    /// Each gain is given as its value and its margin.
    fn gains(over_sgd: (f64, f64), over_control: (f64, f64)) -> Gain {
        let [gain, gain_over_control] = [over_sgd, over_control]
            .map(|(value, margin)| Estimate::new(value, Interval(value - margin, value + margin)));
        Gain { gain, gain_over_control, gain_over_uniform: Estimate::UNDEFINED, kl_uniform: Estimate::UNDEFINED }
    }

    #[test]
    fn the_answer_counts_a_gain_only_if_it_is_both_sure_and_large() {
        let clear = (0.3, 0.1);
        let worse = (-0.3, 0.1);
        let unsure = (0.3, 0.4);
        let slight = (3e-5, 1e-5);
        for (own, fine, expected) in [
            (gains(clear, clear), None, "Yes, and more"),
            (gains(clear, slight), None, "Yes, but no more"),
            (gains(clear, unsure), Some(gains(unsure, worse)), "Yes, but no more"),
            (gains(clear, clear), Some(gains(worse, clear)), "That depends"),
            (gains(worse, clear), None, "No, it takes"),
            (gains(slight, clear), Some(gains(clear, clear)), "Only on finer"),
            (gains(unsure, clear), None, "Not measurably"),
            (gains((0.3, f64::INFINITY), clear), None, "Undecided"),
        ] {
            assert!(answer(&own, fine.as_ref()).starts_with(expected), "{expected}");
        }
        assert_eq!(changes(&gains(worse, (f64::NAN, 0.0))), ["raises KL by 0.300 [0.200, 0.400]", "has no masses"]);
    }
}
