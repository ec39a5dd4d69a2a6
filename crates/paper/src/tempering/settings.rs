//! The settings under `tempering`.

use moonbayes_core::error::Result;
use moonbayes_core::limits;
use serde::{Deserialize, Serialize};

use super::rules::{Rule, Spectral};

/// A quantity that is either fitted or given: written as `"fit"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"fit\" or a number")]
pub enum Choice {
    Fit,
    #[serde(untagged)]
    Fixed(f64),
}

/// The inverse temperature β of the tempered posterior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"matched\", \"fit\" or a number")]
pub enum Beta {
    /// The β at which the tempered posterior's median loss equals the solutions'.
    Matched,
    /// The β of the rung whose cluster masses are nearest to SGD's.
    Fit,
    /// The β of the rung that is nearest to this value.
    #[serde(untagged)]
    Fixed(f64),
}

/// The diffusion constant D that the rules temper with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffusionSetting {
    /// `Measured` for Langevin training unless ξ is given, and otherwise `Xi`.
    Auto,
    Xi,
    Measured,
    Matched,
    #[serde(untagged)]
    Stated(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemperingSettings {
    pub rule: Rule,
    pub diffusion: DiffusionSetting,
    pub spectral: Spectral,
    /// The length scale ξ.
    pub xi: Choice,
    pub beta: Beta,
}

impl Default for TemperingSettings {
    fn default() -> Self {
        Self {
            rule: Rule::Integrated,
            diffusion: DiffusionSetting::Auto,
            spectral: Spectral::Cluster,
            xi: Choice::Fit,
            beta: Beta::Matched,
        }
    }
}

impl TemperingSettings {
    pub fn validate(self) -> Result<()> {
        if let Choice::Fixed(xi) = self.xi {
            limits::positive("tempering.xi", xi)?;
        }
        if let Beta::Fixed(beta) = self.beta {
            limits::positive("tempering.beta", beta)?;
        }
        if let DiffusionSetting::Stated(d) = self.diffusion {
            limits::positive("tempering.diffusion", d)?;
        }
        Ok(())
    }

    /// The diffusion setting with `Auto` resolved, for solutions that were trained at this `temperature`.
    pub fn diffusion_for(self, temperature: f64) -> DiffusionSetting {
        match self.diffusion {
            DiffusionSetting::Auto if temperature > 0.0 && self.xi == Choice::Fit => DiffusionSetting::Measured,
            DiffusionSetting::Auto => DiffusionSetting::Xi,
            chosen => chosen,
        }
    }

    /// The most that 1/D can be, if that is known before any solution is seen. A measured D is at least the temperature.
    pub fn greatest_inverse_d(self, temperature: f64) -> Option<f64> {
        match self.diffusion_for(temperature) {
            DiffusionSetting::Stated(d) => Some(1.0 / d),
            DiffusionSetting::Measured if temperature > 0.0 => Some(1.0 / temperature),
            _ => None,
        }
    }
}
