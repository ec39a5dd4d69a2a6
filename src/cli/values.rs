//! Command-line versions of two types from the numerical crates, which do not depend on clap.

use clap::{Args, ValueEnum};
use moonbayes_core::engine::EngineKind;
use moonbayes_paper::wells::WellsSettings;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Engine {
    /// One network in each vector lane
    #[default]
    Simd,
    /// The same network in candle-nn, with autograd
    Candle,
    /// HMC on a GPU, for the posterior and the LLC; needs a build with the feature `gpu`
    Gpu,
}

impl From<Engine> for EngineKind {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Simd => Self::Simd,
            Engine::Candle => Self::Candle,
            Engine::Gpu => Self::Gpu,
        }
    }
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct WellsArgs {
    /// The loss L, as a formula in w
    #[arg(long, value_name = "EXPR", default_value = "(w^2-1)^2", allow_hyphen_values = true)]
    loss: String,
    /// The diffusion constant D, as a formula in w
    #[arg(long, value_name = "EXPR", default_value = "0.3+0.1*tanh(5*w)", allow_hyphen_values = true)]
    diffusion: String,
    /// Where the reflecting walls stand
    #[arg(long, value_name = "LOW..HIGH", default_value = "-3..3", allow_hyphen_values = true)]
    domain: String,
    /// γ, which scales the drift
    #[arg(long, default_value_t = 1.0)]
    gamma: f64,
    /// The order of the Caputo derivative in time, above 0 and at most 1
    #[arg(long, default_value_t = 1.0)]
    order: f64,
    /// All mass starts at this w [default: the bottom of the rightmost basin]
    #[arg(long, value_name = "W", allow_hyphen_values = true)]
    start: Option<f64>,
    /// When the evolution ends
    #[arg(long, default_value_t = 100.0)]
    time: f64,
    /// The sample size of the posterior that tempering is compared with
    #[arg(long, default_value_t = 5.0)]
    n: f64,
}

impl From<WellsArgs> for WellsSettings {
    fn from(WellsArgs { loss, diffusion, domain, gamma, order, start, time, n }: WellsArgs) -> Self {
        Self { loss, diffusion, domain, gamma, order, start, time, n }
    }
}
