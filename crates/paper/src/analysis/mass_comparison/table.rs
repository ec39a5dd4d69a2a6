//! The seeds in the user's clusters, against each posterior: Table 2.

use moonbayes_core::stats::Estimate;

use super::bootstrapped_fit::{BootstrappedFit, ClusteredSeeds, Divergence, resamples_for};
use super::explorer::Explorer;
use super::holdout::Halves;
use super::ladder::{Ladder, nbeta_by_masses};
use crate::analysis::clusters::ClusterAnalysis;
use crate::analysis::clusters::posterior::PosteriorMasses;
use crate::analysis::clusters::smc::Target;
use crate::tempering::{Beta, Candidate, Population, Tempering, TemperingSettings};

/// The seeds and their tempered masses: the input of every part of the comparison.
pub(super) struct SgdMasses<'a> {
    pub cluster_analysis: &'a ClusterAnalysis,
    pub settings: TemperingSettings,
    pub smc: Option<PosteriorMasses>,
    pub halves: Option<Halves>,
    pub bootstrapped_fit: BootstrappedFit<'a>,
}

/// The tempered posterior that was chosen.
pub(super) struct TemperedPosterior {
    pub ladder: Ladder,
    pub target: Target,
    pub masses: PosteriorMasses,
}

impl<'a> SgdMasses<'a> {
    pub fn new(
        population: &'a Population,
        cluster_analysis: &'a ClusterAnalysis,
        settings: TemperingSettings,
        tempering: Tempering,
    ) -> Self {
        let smc = cluster_analysis.smc.as_ref().map(|smc| smc.masses());
        Self {
            cluster_analysis,
            settings,
            smc: smc.map(|smc| smc.posterior()),
            halves: Halves::split(population),
            bootstrapped_fit: fit_with_resamples(ClusteredSeeds::new(population, tempering, smc)),
        }
    }

    pub fn population(&self) -> &'a Population {
        self.bootstrapped_fit.seeds.population
    }

    /// SMC's and then SGLD's, as far as there are any.
    pub fn posteriors(&self) -> impl Iterator<Item = &PosteriorMasses> {
        self.smc.iter().chain(self.cluster_analysis.sgld.iter().map(|sgld| &sgld.masses))
    }

    pub fn tempered_posterior(&self) -> Option<TemperedPosterior> {
        let smc = self.cluster_analysis.smc.as_ref().filter(|smc| smc.masses().has_ladder())?;
        let population = self.population();
        let beta = self.settings.beta;
        let fitting = if beta == Beta::Fit { &self.halves.as_ref()?.fitting } else { population };
        let at_rung = |&nbeta: &f64| {
            (nbeta / population.n, smc.masses().at_target(Target::Tempered(Estimate::without_interval(nbeta))))
        };
        let at_posterior = self.bootstrapped_fit.against(self.smc.as_ref()?).kl(Candidate::Sgd);
        let finest = smc.partitions.finest();
        let by_masses = nbeta_by_masses(&finest.regroup(population), &finest.smc);
        let rungs = Vec::from_iter(smc.rungs.iter().map(at_rung));
        let mut ladder = Ladder::compute(&rungs, beta, population, fitting, at_posterior, by_masses);
        if beta == Beta::Matched {
            ladder = ladder.at_the_match(smc.matched?, population.n);
        }
        let target = ladder.target(&smc.rungs);
        Some(TemperedPosterior { ladder, target, masses: smc.masses().at_target(target) })
    }

    /// Applies `read` to each posterior and the seeds that it is scored on. A fitted β is scored on the seeds that the
    /// fit did not see, which go through `fit_with_resamples` first.
    fn against_each<T>(
        &self,
        tempered: Option<&PosteriorMasses>,
        fit_with_resamples: fn(ClusteredSeeds) -> BootstrappedFit,
        read: impl Fn(&BootstrappedFit, &PosteriorMasses) -> T,
    ) -> Vec<T> {
        let mut all: Vec<T> = self.posteriors().map(|posterior| read(&self.bootstrapped_fit, posterior)).collect();
        all.extend(tempered.map(|tempered| match &self.halves {
            Some(halves) if self.settings.beta == Beta::Fit => read(
                &fit_with_resamples(ClusteredSeeds { population: &halves.scoring, ..self.bootstrapped_fit.seeds }),
                tempered,
            ),
            _ => read(&self.bootstrapped_fit, tempered),
        }));
        all
    }

    /// The rows of Table 2, ordered by posterior, but with the rows that rest on SMC's integrals after all the others.
    pub fn rows(&self, tempered: Option<&PosteriorMasses>) -> Vec<Divergence> {
        let rows = self.against_each(tempered, fit_with_resamples, |bootstrapped_fit, posterior| {
            let paired = bootstrapped_fit.against(posterior);
            Candidate::ALL.map(|candidate| paired.divergence(candidate))
        });
        let mut rows: Vec<Divergence> = rows.into_iter().flatten().collect();
        rows.sort_by_key(|row| row.candidate.is_integrated());
        rows
    }

    pub fn explorers(&self, tempered: Option<&PosteriorMasses>) -> Vec<Explorer> {
        // The slider shows no intervals, so it needs no resamples.
        self.against_each(tempered, |seeds| BootstrappedFit::new(seeds, &[], 0), Explorer::from_bootstrapped_fit)
    }
}

fn fit_with_resamples(seeds: ClusteredSeeds) -> BootstrappedFit {
    BootstrappedFit::new(seeds, &Candidate::ALL, resamples_for(seeds.population.members.len()))
}
