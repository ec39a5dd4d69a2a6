//! Fig. 3 and Table 2 with their intervals. Each resample of the seeds refits ξ, but keeps the clusters.

use std::f64::consts::LN_2;

use moonbayes_core::random::{Key, Stream};
use moonbayes_core::stats::distance::{jensen_shannon, kl, may_be_equal, root_gaps, total_variation, wasserstein};
use moonbayes_core::stats::interval::Z;
use moonbayes_core::stats::{Estimate, Interval, RESAMPLES, column, exps, extent, logs, quantile};
use moonbayes_core::{draft, parallel};
use serde::{Deserialize, Serialize};

use super::fit::TemperingFit;
use crate::analysis::clusters::posterior::{PosteriorKind, PosteriorMasses, Replicates, log_of_clipped};
use crate::analysis::clusters::smc::{PooledIntegrals, SmcMasses};
use crate::tempering::{Candidate, ClusterProfile, Integrals, Population, Rule, Tempering, XI_GRID};

/// Enough for a band in a figure, or for an interval that is one of many.
pub const MIN_RESAMPLES: u64 = 200;

/// The number of resamples of the seeds. Past 5,000 seeds it falls, to bound the work.
pub fn resamples_for(seeds: usize) -> u64 {
    (5_000_000 / seeds.max(1) as u64).clamp(MIN_RESAMPLES, RESAMPLES)
}

/// The scan of KL(p ‖ t) over ξ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct XiScan {
    /// The ξ that tempering used: the given one, or else `best`, or else 1.
    pub used: f64,
    /// The fitted ξ. It is undefined if the theory is defined only at ξ = 1.
    #[serde(rename = "best,interval")]
    pub best: Estimate,
    pub grid: Vec<f64>,
    #[serde(rename = "kl,kl_interval")]
    pub kl: Vec<Estimate>,
    /// KL(p ‖ t) at each ξ for the lemma's exact prediction, t_c ∝ Z_c(1/D_c). It is undefined where those integrals
    /// are not known.
    #[serde(rename = "kl_exact,kl_exact_interval")]
    pub kl_exact: Vec<Estimate>,
    /// KL(p ‖ uniform), which any theory should beat.
    pub kl_uniform: f64,
}

impl XiScan {
    /// The ξ that was used, with its interval if it is the fitted one.
    pub fn in_use(&self) -> Estimate {
        if self.used == self.best.value { self.best } else { Estimate::without_interval(self.used) }
    }

    /// KL at the best ξ.
    pub fn least_kl(&self) -> Estimate {
        self.grid.iter().position(|&xi| xi == self.best.value).map_or(Estimate::UNDEFINED, |best| self.kl[best])
    }

    /// The least and the greatest ξ at which the theory is defined.
    pub fn defined(&self) -> (f64, f64) {
        extent(self.grid.iter().zip(&self.kl).filter(|(_, kl)| !kl.value.is_nan()).map(|(&xi, _)| xi))
            .unwrap_or((1.0, 1.0))
    }
}

/// A row of Table 2.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Divergence {
    pub posterior: PosteriorKind,
    pub candidate: Candidate,
    pub kl: Estimate,
    pub js: Estimate,
    pub tv: Estimate,
    pub wasserstein: Estimate,
    /// The ξ of the seeds that it is scored on, unless D is not D_ξ, and the candidate's masses on them.
    pub xi: f64,
    pub masses: Vec<f64>,
}

impl Divergence {
    /// The first of `rows` that is of this candidate.
    pub fn first(rows: &[Self], candidate: Candidate) -> Option<&Self> {
        rows.iter().find(|row| row.candidate == candidate)
    }

    pub fn find(rows: &[Self], posterior: PosteriorKind, candidate: Candidate) -> Option<&Self> {
        rows.iter().find(|row| row.posterior == posterior && row.candidate == candidate)
    }
}

/// The KL that sampling noise alone would give, were SGD's masses exactly the posterior's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoiseFloor {
    pub posterior: PosteriorKind,
    pub median: f64,
    /// Exceeded one time in twenty.
    pub high: f64,
}

/// How far tempering lowers KL from the posterior. Each gain is the other's KL less the tempered one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Gain {
    /// The gain over untempered SGD.
    pub gain: Estimate,
    pub gain_over_control: Estimate,
    /// The gain over the same rule applied to uniform masses in place of SGD's, and then the KL of that baseline.
    pub gain_over_uniform: Estimate,
    pub kl_uniform: Estimate,
}

/// A smaller gain in KL, in nats, does not matter however significant it is.
pub const MIN_GAIN: f64 = 0.01;

/// Why a candidate's masses, or their distance from a posterior's, are not known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unknown {
    /// Nothing that SMC gives has an error.
    OneReplicate,
    /// A half of the solutions cannot fill the clusters.
    FewSolutions,
    /// The ladder does not reach the solutions' losses, or the draws there failed a check.
    NoTemperedPosterior,
    /// Some cluster has no D.
    NoDiffusion,
    /// The posterior has no ladder of tempered posteriors.
    NoLadder,
    /// The greatest 1/D is past the coldest rung.
    PastColdestRung { nbeta: f64, coldest: f64 },
    /// Some cluster has too few draws near the nβ that is its 1/D. They give it about this `mass` there.
    FewDraws { nbeta: f64, mass: f64 },
}

/// A distribution over the clusters.
#[derive(Clone, Debug)]
pub struct Distribution {
    pub masses: Vec<Estimate>,
    pub log_masses: Vec<f64>,
}

impl From<&PosteriorMasses> for Distribution {
    fn from(posterior: &PosteriorMasses) -> Self {
        Self { masses: posterior.estimates(), log_masses: logs(&posterior.masses()) }
    }
}

/// Some seeds in their clusters, with all that is needed to temper them.
#[derive(Clone, Copy)]
pub struct ClusteredSeeds<'a> {
    pub population: &'a Population,
    pub tempering: Tempering,
    /// SMC's masses under the same clusters.
    pub smc: Option<&'a SmcMasses>,
    pub replicates: Replicates,
}

impl<'a> ClusteredSeeds<'a> {
    pub fn new(population: &'a Population, tempering: Tempering, smc: Option<&'a SmcMasses>) -> Self {
        Self { population, tempering, smc, replicates: Replicates::All }
    }

    /// The two halves have streams of their own.
    fn stream(self, purpose: &str, resample: u64) -> Stream {
        match self.replicates {
            Replicates::All => Key::new(purpose).with(resample).stream(),
            Replicates::Half(half) => Key::new(purpose).with(resample).with(half as u64).stream(),
        }
    }

    /// Every estimate from the posterior has this stream in this resample.
    fn posterior_stream(self, resample: u64) -> Stream {
        self.stream("posterior", resample)
    }

    /// The clusters' integrals, from the real draws or as perturbed for one resample.
    fn integrals(self, resample: Option<u64>) -> Option<PooledIntegrals<'a>> {
        self.smc.map(|smc| match resample {
            None => smc.integrals(self.replicates),
            Some(resample) => smc.perturbed_integrals(self.replicates, &self.posterior_stream(resample)),
        })
    }

    pub fn fit(self, candidates: &[Candidate]) -> TemperingFit {
        TemperingFit::new(self.population, self.tempering, candidates, as_dyn(&self.integrals(None)))
    }

    /// Why a `fit` of these seeds has no masses for this candidate, if it has none.
    pub fn unknown(self, fit: &TemperingFit, candidate: Candidate) -> Option<Unknown> {
        if !fit.log_masses[&candidate].iter().any(|log_mass| log_mass.is_nan()) {
            return None;
        }
        let log_d = if candidate.uses_diffusion() { fit.log_d() } else { vec![f64::INFINITY; self.population.k] };
        let filled = || (0..self.population.k).filter(|&cluster| fit.profile.log_shares[cluster].is_finite());
        let Some(smc) = self.smc else { return Some(Unknown::NoDiffusion) };
        if candidate.is_integrated() && !smc.has_ladder() {
            return Some(Unknown::NoLadder);
        }
        if !candidate.is_integrated() || filled().any(|c| log_d[c].is_nan()) {
            return Some(Unknown::NoDiffusion);
        }
        let integrals = smc.integrals(self.replicates);
        let inverse_d = |cluster: usize| libm::exp(-log_d[cluster]);
        let lacking = filled().filter(|&cluster| !integrals.log_z(cluster, inverse_d(cluster)).is_finite());
        let nbeta = lacking.clone().map(inverse_d).fold(0.0, f64::max);
        let coldest = smc.coldest();
        if nbeta > coldest {
            return Some(Unknown::PastColdestRung { nbeta, coldest });
        }
        let mass = lacking.map(|cluster| integrals.mass(cluster, inverse_d(cluster))).fold(1.0, f64::min);
        Some(Unknown::FewDraws { nbeta, mass })
    }
}

pub fn as_dyn<'a>(integrals: &'a Option<PooledIntegrals>) -> Option<&'a dyn Integrals> {
    integrals.as_ref().map(|integrals| integrals as &dyn Integrals)
}

/// A fit of the seeds, and of their resamples.
pub struct BootstrappedFit<'a> {
    pub seeds: ClusteredSeeds<'a>,
    pub fit: TemperingFit,
    resamples: Vec<TemperingFit>,
}

impl<'a> BootstrappedFit<'a> {
    pub fn new(seeds: ClusteredSeeds<'a>, candidates: &[Candidate], resamples: u64) -> Self {
        let population = seeds.population;
        let fit = seeds.fit(candidates);
        let weighted = [Candidate::Reweighted, Candidate::Density].into_iter().filter(|one| candidates.contains(one));
        let max_weight_share: Vec<_> =
            weighted.map(|candidate| (candidate, population.max_weight_share(candidate, &fit.log_d()))).collect();
        let needs_integrals = candidates.iter().any(|candidate| candidate.is_integrated());
        let resampled = |resample: u64| {
            let stream = &mut seeds.stream("seeds", resample);
            let members = population.with(stream.resample(&population.members));
            let integrals = if needs_integrals { seeds.integrals(Some(resample)) } else { None };
            let mut fit =
                TemperingFit::new(&members, seeds.tempering.perturbed(stream), candidates, as_dyn(&integrals));
            max_weight_share.iter().for_each(|&(candidate, share)| fit.add_unseen_weight(candidate, share, stream));
            fit
        };
        Self { seeds, resamples: parallel::map(0..draft::resamples(resamples), resampled), fit }
    }

    fn across(&self, value: impl Fn(&TemperingFit) -> f64) -> Vec<f64> {
        self.resamples.iter().map(value).collect()
    }

    pub fn profile(&self) -> &ClusterProfile {
        &self.fit.profile
    }

    pub fn alpha(&self, cluster: usize) -> Estimate {
        Estimate::bootstrapped(self.fit.profile.alphas[cluster], &self.across(|fit| fit.profile.alphas[cluster]))
    }

    pub fn xi(&self) -> XiScan {
        let exact_scan = |fit: &TemperingFit, resample: Option<u64>| match self.seeds.integrals(resample) {
            Some(integrals) => fit.profile.scan_with(|log_d| fit.profile.exact_theory(log_d, &integrals)),
            None => vec![f64::NAN; XI_GRID.len()],
        };
        let exact = exact_scan(&self.fit, None);
        let resampled =
            parallel::map((0..MIN_RESAMPLES).zip(&self.resamples), |(resample, fit)| exact_scan(fit, Some(resample)));
        let log_shares = &self.fit.profile.log_shares;
        let can_be_fitted = self.fit.scan().iter().filter(|kl| !kl.is_nan()).count() > 1;
        let fitted =
            || Estimate::bootstrapped(self.fit.best_xi(), &parallel::map(&self.resamples, TemperingFit::best_xi));
        XiScan {
            used: self.fit.xi(),
            best: if can_be_fitted { fitted() } else { Estimate::UNDEFINED },
            grid: XI_GRID.clone(),
            kl: parallel::map(0..XI_GRID.len(), |i| {
                Estimate::bootstrap_divergence(self.fit.scan()[i], &self.across(|fit| fit.scan()[i]))
            }),
            kl_exact: parallel::map(0..XI_GRID.len(), |i| {
                Estimate::bootstrap_divergence(exact[i], &column(&resampled, i))
            }),
            kl_uniform: kl(log_shares, &logs(&vec![1.0 / log_shares.len() as f64; log_shares.len()])),
        }
    }

    /// A candidate's masses or, given none, those of the theory.
    pub fn distribution(&self, candidate: Option<Candidate>) -> Distribution {
        let log_masses_of =
            |fit: &TemperingFit| candidate.map_or_else(|| fit.theory(), |one| fit.log_masses[&one].clone());
        let resampled = parallel::map(&self.resamples, |fit| exps(&log_masses_of(fit)));
        let population = self.seeds.population;
        let estimate = |(cluster, mass): (usize, f64)| {
            let resampled = Interval::percentile(&column(&resampled, cluster));
            let interval = match candidate {
                _ if mass.is_nan() => Interval::UNDEFINED,
                Some(Candidate::Sgd) => resampled.hull(Interval::wilson(mass, population.members.len() as f64, Z)),
                // A mass that underflows is still not zero.
                _ => resampled.hull(Interval(mass, mass.max(f64::MIN_POSITIVE))),
            };
            Estimate::new(mass, interval)
        };
        let log_masses = log_masses_of(&self.fit);
        let masses = if candidate == Some(Candidate::Sgd) { population.shares() } else { exps(&log_masses) };
        Distribution { masses: masses.into_iter().enumerate().map(estimate).collect(), log_masses }
    }

    /// These seeds and their resamples, each with its estimate of a posterior's masses.
    pub fn against<'s>(&'s self, posterior: &'s PosteriorMasses) -> Paired<'s> {
        let used = self.seeds.replicates;
        let perturb = |resample| posterior.perturbed(used, &mut self.seeds.posterior_stream(resample));
        Paired {
            bootstrapped_fit: self,
            posterior,
            log_masses: posterior.log_masses(used),
            perturbed: parallel::map(0..self.resamples.len() as u64, perturb),
        }
    }
}

/// A statistic's value on the real seeds, and in each resample.
pub struct Resampled<T> {
    pub value: T,
    pub resamples: Vec<T>,
}

/// A bootstrapped fit, paired resample by resample with one posterior's masses.
pub struct Paired<'a> {
    bootstrapped_fit: &'a BootstrappedFit<'a>,
    posterior: &'a PosteriorMasses,
    log_masses: Vec<f64>,
    perturbed: Vec<Vec<f64>>,
}

impl Paired<'_> {
    /// A function of the posterior's log masses and a fit: its value, and its value in each resample.
    pub fn measure<T>(&self, function: impl Fn(&[f64], &TemperingFit) -> T) -> Resampled<T> {
        let resampled = self.perturbed.iter().zip(&self.bootstrapped_fit.resamples).map(|(b, fit)| function(b, fit));
        Resampled { value: function(&self.log_masses, &self.bootstrapped_fit.fit), resamples: resampled.collect() }
    }

    /// A distance from a candidate's log masses. A resample in which those are not known counts as the `greatest` that
    /// the distance can be, since leaving it out would narrow the interval.
    fn distance(&self, candidate: Candidate, greatest: f64, between: impl Fn(&[f64], &[f64]) -> f64) -> Resampled<f64> {
        let mut distances = self.measure(|b, fit| between(b, &fit.log_masses[&candidate]));
        if self.posterior.groups() > 1 {
            distances
                .resamples
                .iter_mut()
                .filter(|distance| distance.is_nan())
                .for_each(|distance| *distance = greatest);
        }
        distances
    }

    pub fn kl(&self, candidate: Candidate) -> Estimate {
        self.bootstrapped_kl(candidate).reaching_zero_if(self.may_be_equal(candidate))
    }

    fn bootstrapped_kl(&self, candidate: Candidate) -> Estimate {
        let Resampled { value, resamples } = self.distance(candidate, f64::INFINITY, kl);
        Estimate::bootstrap_divergence(value, &resamples)
    }

    fn may_be_equal(&self, candidate: Candidate) -> bool {
        let gaps = self.measure(|b, fit| root_gaps(b, &fit.log_masses[&candidate]));
        may_be_equal(&gaps.value, &gaps.resamples)
    }

    pub fn divergence(&self, candidate: Candidate) -> Divergence {
        let fit = &self.bootstrapped_fit.fit;
        let may_be_equal = self.may_be_equal(candidate);
        let js = self.distance(candidate, LN_2, jensen_shannon);
        let tv = self.distance(candidate, 1.0, total_variation);
        let moved = self.distance(candidate, f64::INFINITY, |b, q| wasserstein(b, q, &fit.profile.losses));
        Divergence {
            xi: fit.xi_of_the_rules(),
            masses: exps(&fit.log_masses[&candidate]),
            posterior: self.posterior.kind,
            candidate,
            kl: self.bootstrapped_kl(candidate).reaching_zero_if(may_be_equal),
            js: Estimate::bootstrap_divergence(js.value, &js.resamples).reaching_zero_if(may_be_equal),
            tv: Estimate::bootstrap_distance(tv.value, &tv.resamples).reaching_zero_if(may_be_equal),
            wasserstein: Estimate::bootstrap_distance(moved.value, &moved.resamples).reaching_zero_if(may_be_equal),
        }
    }

    /// The fit must include the rule, its control and untempered SGD.
    pub fn gain(&self, rule: Rule) -> Gain {
        let [untempered, tempered, control] =
            [Candidate::Sgd, rule.into(), rule.control()].map(|candidate| self.distance(candidate, f64::INFINITY, kl));
        let uniform = self.measure(|b, fit| {
            let log_shares = &fit.profile.log_shares;
            let log_masses = &fit.log_masses[&rule.into()];
            kl(
                b,
                &self.bootstrapped_fit.seeds.population.with_uniform_shares(rule, log_shares, &fit.log_d(), log_masses),
            )
        });
        let over = |Resampled { value, resamples }: &Resampled<f64>| {
            let gains: Vec<f64> = resamples.iter().zip(&tempered.resamples).map(|(other, own)| other - own).collect();
            let gain = value - tempered.value;
            if gain.is_nan() { Estimate::UNDEFINED } else { Estimate::bootstrapped(gain, &gains) }
        };
        Gain {
            gain: over(&untempered),
            gain_over_control: over(&control),
            gain_over_uniform: over(&uniform),
            kl_uniform: Estimate::bootstrap_divergence(uniform.value, &uniform.resamples),
        }
    }

    /// Moves the posterior's own noise on to SGD's masses, and scores it against resampled seeds.
    pub fn noise_floor(&self) -> NoiseFloor {
        let shares = self.bootstrapped_fit.seeds.population.shares();
        let masses = self.posterior.masses();
        let Resampled { resamples: kls, .. } = self.measure(|perturbed, fit| {
            let moved: Vec<f64> = (0..shares.len()).map(|c| shares[c] + libm::exp(perturbed[c]) - masses[c]).collect();
            kl(&log_of_clipped(&moved), &fit.profile.log_shares)
        });
        NoiseFloor { posterior: self.posterior.kind, median: quantile(&kls, 0.5), high: quantile(&kls, 0.95) }
    }
}
