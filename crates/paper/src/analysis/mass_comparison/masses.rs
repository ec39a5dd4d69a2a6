//! The distributions over the clusters that are set side by side.

use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::{BootstrappedFit, Distribution};
use crate::analysis::clusters::posterior::{PosteriorKind, PosteriorMasses};
use crate::tempering::Candidate;

/// One value for each distribution over the clusters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Masses<T> {
    pub sgd: T,
    pub theory: T,
    pub sgld: Option<T>,
    pub smc: Option<T>,
    pub smc_tempered: Option<T>,
    pub reweighted: T,
    pub integrated_control: T,
    pub tempered: Tempered<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tempered<T> {
    pub density: T,
    pub mass: T,
    pub mass_n: T,
    pub integrated: T,
}

impl<T> Masses<T> {
    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> Masses<U> {
        let Tempered { density, mass, mass_n, integrated } = &self.tempered;
        Masses {
            sgd: change(&self.sgd),
            theory: change(&self.theory),
            sgld: self.sgld.as_ref().map(&change),
            smc: self.smc.as_ref().map(&change),
            smc_tempered: self.smc_tempered.as_ref().map(&change),
            reweighted: change(&self.reweighted),
            integrated_control: change(&self.integrated_control),
            tempered: Tempered {
                density: change(density),
                mass: change(mass),
                mass_n: change(mass_n),
                integrated: change(integrated),
            },
        }
    }

    pub fn candidate(&self, candidate: Candidate) -> &T {
        match candidate {
            Candidate::Sgd => &self.sgd,
            Candidate::Reweighted => &self.reweighted,
            Candidate::Density => &self.tempered.density,
            Candidate::Mass => &self.tempered.mass,
            Candidate::MassN => &self.tempered.mass_n,
            Candidate::Integrated => &self.tempered.integrated,
            Candidate::IntegratedControl => &self.integrated_control,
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

impl Masses<Distribution> {
    pub fn from_bootstrapped_fit(
        bootstrapped_fit: &BootstrappedFit,
        [smc, sgld, smc_tempered]: [Option<&PosteriorMasses>; 3],
    ) -> Self {
        let distribution_of = |candidate| bootstrapped_fit.distribution(Some(candidate));
        Self {
            sgd: distribution_of(Candidate::Sgd),
            theory: bootstrapped_fit.distribution(None),
            sgld: sgld.map(Distribution::from),
            smc: smc.map(Distribution::from),
            smc_tempered: smc_tempered.map(Distribution::from),
            reweighted: distribution_of(Candidate::Reweighted),
            integrated_control: distribution_of(Candidate::IntegratedControl),
            tempered: Tempered {
                density: distribution_of(Candidate::Density),
                mass: distribution_of(Candidate::Mass),
                mass_n: distribution_of(Candidate::MassN),
                integrated: distribution_of(Candidate::Integrated),
            },
        }
    }
}
