//! Estimates the LLC of a loss of your own: `cargo run --release --example own_loss`.

use moonbayes::{LlcSampler, LlcSettings, Loss, estimate_llc};

/// L = w₁²w₂², whose minima are two crossing lines. Where they cross, λ = ½, half that of a regular minimum.
struct NormalCrossing;

impl Loss for NormalCrossing {
    fn evaluate(&self, w: &[f64], gradient: &mut [f64]) -> f64 {
        let product = w[0] * w[1];
        gradient.copy_from_slice(&[2.0 * product * w[1], 2.0 * product * w[0]]);
        product * product
    }
}

fn main() -> Result<(), moonbayes::Error> {
    let mut settings = LlcSettings::default();
    settings.sampler = LlcSampler::Hmc;
    settings.localization = 1.0;
    settings.chains = 32;
    settings.steps = 50_000;
    // The estimate nears λ only slowly: the exact values here are 0.3501 and 0.4123.
    for nbeta in [82.07, 10_000.0] {
        settings.nbeta = Some(nbeta);
        let estimate = estimate_llc(&NormalCrossing, &[0.0, 0.0], &settings, 0)?;
        println!("nβ = {nbeta}: LLC {:.3} ± {:.3} at γ = 1", estimate.llc, estimate.standard_error);
        estimate.warnings().iter().for_each(|warning| eprintln!("warning: {}", warning.message));
    }
    Ok(())
}
