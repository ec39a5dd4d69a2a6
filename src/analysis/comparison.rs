//! The results of `compare`. The names in [`Findings`] are keys of summary.json, and so are public.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ClusterDiffusion, Explorer, Histogram, Sketch};
use crate::audit::assessment::{Divergence, NoiseFloor, XiScan};
use crate::audit::chains::Mixing;
use crate::audit::holdout::Holdout;
use crate::audit::ladder::Ladder;
use crate::audit::points::{Identification, Overlap, Point};
use crate::audit::posterior::PosteriorKind;
use crate::audit::robustness::{Separation, Variant};
use crate::audit::verdict::Verdict;
use crate::measure::calibration::Check;
use crate::measure::steady_state::SteadyState;
use crate::stats::Interval;
use crate::tempering::Candidate;
use crate::warning::Warning;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub findings: Findings,
    pub warnings: Vec<Warning>,
    pub details: Details,
}

/// Lists are in cluster order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub clusters: Vec<ClusterRow>,
    pub masses: Masses<Vec<f64>>,
    pub log_masses: Masses<Vec<f64>>,
    pub mass_intervals: Masses<Vec<Interval>>,
    /// By posterior.
    pub coverage: BTreeMap<String, f64>,
    pub xi: XiScan,
    /// The headline posterior's rows come first: `smc` if it has run.
    pub divergences: Vec<Divergence>,
    pub tempered_posterior: Option<Ladder>,
    /// Empty for imported networks, whose training is not known.
    pub diffusion: Vec<ClusterDiffusion>,
    pub steady_state: Option<SteadyState>,
    pub audit: Audit,
}

impl Findings {
    /// A row of Table 2 against the headline posterior.
    pub fn headline(&self, candidate: Candidate) -> Option<&Divergence> {
        self.divergences.iter().find(|row| row.candidate == candidate)
    }

    /// The mean over seeds of a quantity that is known by cluster.
    pub fn pooled(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.masses.sgd.iter().enumerate().map(|(cluster, share)| share * value(cluster)).sum()
    }

    /// 1/D, with the measured D averaged over the seeds.
    pub fn inverse_d(&self) -> f64 {
        1.0 / self.pooled(|cluster| self.diffusion.get(cluster).map_or(f64::NAN, |measured| measured.d))
    }
}

/// What the figures and tables need beyond summary.json.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    /// Each solution's cluster.
    pub labels: Vec<usize>,
    pub llc_histogram: Option<Histogram>,
    pub sketch: Sketch,
    pub explorer: Explorer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRow {
    pub name: String,
    pub count: usize,
    pub loss: f64,
    pub loss_interval: Interval,
    pub alpha: f64,
    pub alpha_interval: Interval,
    pub llc: f64,
    pub llc_interval: Interval,
    /// A few members' LLC against HMC.
    pub llc_check: Option<Check>,
    /// The spectral dimension, 2λα.
    pub d_s: f64,
    /// The walk dimension, 1/α.
    pub d_walk: f64,
    /// At the ξ that was used.
    pub log_d_xi: f64,
}

/// One value for each distribution over the clusters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Masses<T> {
    pub sgd: T,
    pub theory: T,
    pub sgld: Option<T>,
    pub smc: Option<T>,
    pub smc_tempered: Option<T>,
    pub reweighted: T,
    pub tempered: Tempered<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tempered<T> {
    pub density: T,
    pub mass: T,
    pub mass_n: T,
}

impl<T> Masses<T> {
    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> Masses<U> {
        let Tempered { density, mass, mass_n } = &self.tempered;
        Masses {
            sgd: change(&self.sgd),
            theory: change(&self.theory),
            sgld: self.sgld.as_ref().map(&change),
            smc: self.smc.as_ref().map(&change),
            smc_tempered: self.smc_tempered.as_ref().map(&change),
            reweighted: change(&self.reweighted),
            tempered: Tempered { density: change(density), mass: change(mass), mass_n: change(mass_n) },
        }
    }

    pub fn candidate(&self, candidate: Candidate) -> &T {
        match candidate {
            Candidate::Sgd => &self.sgd,
            Candidate::Reweighted => &self.reweighted,
            Candidate::Density => &self.tempered.density,
            Candidate::Mass => &self.tempered.mass,
            Candidate::MassN => &self.tempered.mass_n,
        }
    }

    pub fn posterior(&self, kind: PosteriorKind) -> Option<&T> {
        match kind {
            PosteriorKind::Sgld => self.sgld.as_ref(),
            PosteriorKind::Smc => self.smc.as_ref(),
            PosteriorKind::SmcTempered => self.smc_tempered.as_ref(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {
    pub uncertainty: Point<Vec<NoiseFloor>>,
    pub xi_identified: Point<Identification>,
    pub holdout: Point<Holdout>,
    pub sgld_starts: Point<Mixing>,
    pub clusters: Point<Vec<Separation>>,
    pub coverage: Point<Overlap>,
    pub choices: Point<Vec<Variant>>,
    pub verdict: Verdict,
}
