//! The landscape that a user types, and its checks.

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use serde::Serialize;

use super::formula::Formula;
use super::landscape::Landscape;

#[derive(Clone, Debug, Serialize)]
pub struct WellsSettings {
    /// The loss L, as a formula in w.
    pub loss: String,
    /// The diffusion constant D, as a formula in w.
    pub diffusion: String,
    /// Where the reflecting walls stand.
    pub domain: String,
    /// γ, which scales the drift.
    pub gamma: f64,
    /// The order of the Caputo derivative in time, above 0 and at most 1.
    pub order: f64,
    /// All mass starts at this w; if absent, the bottom of the rightmost basin.
    pub start: Option<f64>,
    /// When the evolution ends.
    pub time: f64,
    /// The sample size of the posterior that tempering is compared with.
    pub n: f64,
}

impl WellsSettings {
    pub(super) fn landscape(&self) -> Result<Landscape> {
        let formula = |flag: &str, text: &str| Formula::parse(text).map_err(|error| input!("{flag} {error}"));
        let loss = formula("--loss", &self.loss)?;
        let diffusion = formula("--diffusion", &self.diffusion)?;
        let end = |text: &str| Formula::parse(text).ok().map(|end| end.at(f64::NAN)).filter(|end| end.abs() <= 1e9);
        let ends = self
            .domain
            .split_once("..")
            .filter(|(_, high)| !high.starts_with('.'))
            .and_then(|(low, high)| end(low).zip(end(high)));
        let (low, high) = ends.ok_or_else(|| {
            input!("write --domain as LOW..HIGH, such as -3..0.5, with ends within ±1e9, not `{}`", self.domain)
        })?;
        require!(
            high - low > 1e-8 * low.abs().max(0.1),
            "--domain {} is empty, or too narrow to compute on; put the lower end first",
            self.domain
        );
        limits::not_negative("--gamma", self.gamma)?;
        require!(self.order > 0.0 && self.order <= 1.0, "--order must be above 0 and at most 1, not {}", self.order);
        limits::positive("--order", self.order)?;
        limits::positive("--time", self.time)?;
        limits::positive("--n", self.n)?;
        require!(
            self.start.is_none_or(|start| (low..=high).contains(&start)),
            "--start must lie in the domain {}",
            self.domain
        );
        Landscape::new(&loss, &diffusion, (low, high), self.gamma)
    }
}
