//! What a sweep keeps of each cell's findings.

use serde::Serialize;

use super::direct::{Answer, Finding};
use super::free_energy::Criteria;
use super::summary::Summary;
use crate::questions::paper::ClusterRow;
use crate::questions::paper::verdict::Outcome;
use crate::stats::Interval;
use crate::tempering::Candidate;

#[derive(Clone, Debug, Serialize)]
pub struct Sweep {
    /// The swept settings.
    pub keys: Vec<String>,
    /// Whether only the posteriors were asked for.
    pub only_smc: bool,
    pub cells: Vec<SweepCell>,
}

impl Sweep {
    /// Evidence compares models of the same data only.
    pub fn has_one_data_set(&self) -> bool {
        !self.keys.iter().any(|key| key.starts_with("data."))
    }

    /// By falling evidence. Each has a rank, one more than the number of cells whose evidence is surely higher, unless
    /// its own cannot be trusted or compared.
    pub fn ranked(&self) -> Vec<(&SweepCell, Option<usize>)> {
        let trusted = |cell: &SweepCell| {
            let result =
                cell.result.as_ref().filter(|result| result.reference_sound == Some(true) && self.has_one_data_set());
            result.map(|result| result.log_evidence).filter(|(_, interval)| !interval.0.is_nan())
        };
        let rank = |(own, reach): (f64, Interval)| {
            let is_higher =
                |&(other, interval): &(f64, Interval)| other - own > libm::hypot(reach.1 - own, other - interval.0);
            1 + self.cells.iter().filter_map(trusted).filter(is_higher).count()
        };
        let mut cells: Vec<_> = self.cells.iter().map(|cell| (cell, trusted(cell).map(rank))).collect();
        let energy = |cell: &SweepCell| {
            cell.result
                .as_ref()
                .filter(|_| self.has_one_data_set())
                .map_or(f64::INFINITY, |result| -result.log_evidence.0)
        };
        cells.sort_by(|a, b| a.1.is_none().cmp(&b.1.is_none()).then(energy(a.0).total_cmp(&energy(b.0))));
        cells
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct SweepCell {
    pub index: usize,
    /// The cell's folder, under `cells/`.
    pub name: String,
    pub values: Vec<String>,
    pub result: Option<CellResult>,
    pub error: Option<String>,
}

/// α, the LLC and D are means over the seeds; each KL is from `smc`.
#[derive(Clone, Debug, Serialize)]
pub struct CellResult {
    pub seeds: usize,
    pub xi: (f64, Interval),
    pub alpha: f64,
    pub llc: f64,
    pub inverse_d: f64,
    pub nbeta: (f64, Interval),
    pub kl_untempered: (f64, Interval),
    pub kl_tempered: (f64, Interval),
    pub kl_control: (f64, Interval),
    pub coverage: f64,
    pub split_half_ari: f64,
    pub beats_control: Option<bool>,
    pub verdict: Outcome,
    /// The codes of the verdict's reasons.
    pub reasons: Vec<String>,
    /// Is it the posterior? And the bound there.
    pub posterior: Answer,
    pub posterior_tv: (f64, Interval),
    /// Is it some tempered posterior? And the bound that this rests on.
    pub tempered: Answer,
    pub tv: (f64, Interval),
    pub matched_nbeta: (f64, Interval),
    /// Of the reshuffled twins.
    pub memory_weights: (f64, Interval),
    pub memory_function: (f64, Interval),
    pub same_cluster: (f64, Interval),
    /// For the second answer, in words.
    pub reason: String,
    /// The floors of the two bounds.
    pub posterior_tv_floor: f64,
    pub tv_floor: f64,
    /// From the posterior.
    pub distance: (f64, Interval),
    pub distance_floor: f64,
    pub prior_distance: f64,
    pub spread_ratio: (f64, Interval),
    pub tempered_distance: (f64, Interval),
    pub reference_sound: Option<bool>,
    pub parameters: usize,
    pub log_evidence: (f64, Interval),
    pub wbic: (f64, Interval),
    pub waic: (f64, Interval),
    /// λ(n).
    pub lambda: (f64, Interval),
    pub best_noise: (f64, Interval),
    /// The command that would settle the second answer, or mend the reference.
    pub next: Option<String>,
    /// Where the cell's settings are not the sweep's, as `KEY=VALUE`.
    pub own_settings: Vec<String>,
}

impl CellResult {
    /// `reasons` are the codes of the verdict's.
    pub fn of(summary: &Summary, reasons: Vec<String>, reason: String) -> Self {
        let (paper, unknown) = (summary.paper.as_ref(), (f64::NAN, Interval::UNDEFINED));
        let audit = paper.map(|paper| &paper.audit);
        let kl = |candidate: Option<Candidate>| {
            paper
                .zip(candidate)
                .and_then(|(paper, row)| paper.headline(row))
                .map_or(unknown, |row| (row.kl, row.kl_interval))
        };
        let pooled =
            |value: fn(&ClusterRow) -> f64| paper.map_or(f64::NAN, |paper| paper.pooled(|c| value(&paper.clusters[c])));
        let ladder = paper.and_then(|paper| paper.tempered_posterior.as_ref());
        let (direct, twins) = (summary.direct(), summary.twins().and_then(|twins| twins.reshuffled.as_ref().ok()));
        let answer = |finding: Option<&Finding>| {
            finding
                .map_or((Answer::Undecided, unknown), |found| (found.answer, (found.test.tv(), found.test.interval())))
        };
        let ((posterior, posterior_tv), (tempered, tv)) =
            (answer(direct.map(|direct| &direct.posterior)), answer(direct.map(|direct| &direct.tempered)));
        let (from, matched) = (
            summary.distances().map(|found| &found.posterior),
            summary.distances().and_then(|found| found.tempered.as_ref()),
        );
        let criterion = |pick: fn(&Criteria) -> (f64, f64)| {
            summary.free_energy.as_ref().map_or(unknown, |found| {
                let (value, error) = pick(&found.criteria);
                found.estimate(value, error)
            })
        };
        Self {
            next: None,
            own_settings: Vec::new(),
            parameters: summary.overview.parameters,
            log_evidence: criterion(|found| (found.log_evidence, found.log_evidence_se)),
            wbic: criterion(|found| (found.wbic, found.wbic_se)),
            waic: criterion(|found| (found.waic, found.waic_se)),
            lambda: criterion(|found| (found.lambda, found.lambda_se)),
            best_noise: criterion(|found| (found.best_noise, found.best_noise_se)),
            posterior_tv_floor: direct.map_or(f64::NAN, |direct| direct.posterior.test.floor),
            tv_floor: direct.map_or(f64::NAN, |direct| direct.tempered.test.floor),
            distance: from.map_or(unknown, |from| (from.value, from.interval)),
            distance_floor: from.map_or(f64::NAN, |from| from.floor),
            prior_distance: from.map_or(f64::NAN, |from| from.prior),
            spread_ratio: from.map_or(unknown, |from| (from.spread_ratio, from.spread_ratio_interval)),
            tempered_distance: matched.map_or(unknown, |from| (from.value, from.interval)),
            reference_sound: summary.soundness.as_ref().map(|checks| checks.is_sound()),
            posterior,
            posterior_tv,
            tempered,
            tv,
            matched_nbeta: direct
                .and_then(|direct| direct.matched)
                .map_or(unknown, |matched| (matched.nbeta, matched.interval)),
            memory_weights: twins.map_or(unknown, |twins| (twins.memory.weights, twins.memory.weights_interval)),
            memory_function: twins.map_or(unknown, |twins| (twins.memory.function, twins.memory.function_interval)),
            same_cluster: twins.map_or(unknown, |twins| (twins.same_cluster, twins.same_cluster_interval)),
            reason,
            seeds: summary.overview.sgd.as_ref().map_or(0, |sgd| sgd.seeds),
            xi: paper.map_or(unknown, |paper| paper.xi.in_use()),
            alpha: pooled(|cluster| cluster.alpha),
            llc: pooled(|cluster| cluster.llc),
            inverse_d: summary.diffusion().map_or(f64::NAN, |diffusion| diffusion.inverse_d),
            nbeta: ladder.map_or(unknown, |ladder| (ladder.nbeta, ladder.nbeta_interval)),
            kl_untempered: kl(Some(Candidate::Sgd)),
            kl_tempered: kl(audit.map(|audit| audit.verdict.rule.into())),
            kl_control: kl(Some(Candidate::Reweighted)),
            coverage: audit.and_then(|audit| audit.coverage.as_ref()).map_or(f64::NAN, |overlap| overlap.coverage),
            split_half_ari: summary.clustered().map_or(f64::NAN, |(grouped, _)| grouped.stability()),
            beats_control: audit.and_then(|audit| audit.holdout.as_ref()).map(|holdout| holdout.beats_control),
            verdict: audit.map_or(Outcome::CannotTell, |audit| audit.verdict.outcome),
            reasons,
        }
    }
}
