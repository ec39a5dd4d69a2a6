//! The doubts about the paper's comparison.

use super::Paper;
use super::audit::least_nd;
use super::verdict::Reason;
use crate::doubt::{Doubt, those};
use crate::measure::solution::Provenance;
use crate::questions::Experiment;
use crate::questions::clusters::ClusterAnalysis;
use crate::questions::clusters::posterior::Posterior;
use crate::questions::overview::overheating;
use crate::tempering::Spectral;

/// A mass that rests on fewer draws than this is flagged.
const FEW_DRAWS: f64 = 10.0;

impl Paper {
    pub fn doubts(&self, grouped: &ClusterAnalysis, experiment: &Experiment) -> Vec<Doubt> {
        [self.of_sampling(grouped, experiment), self.of_tempering(experiment)].concat()
    }

    fn of_sampling(&self, grouped: &ClusterAnalysis, experiment: &Experiment) -> Vec<Doubt> {
        let few = |posterior: &Posterior| {
            those(&posterior.masses(), |mass| (mass * posterior.draws as f64).round() < FEW_DRAWS)
        };
        let rung = self.tempered_posterior.as_ref().map(|ladder| &grouped.rungs[ladder.rung].1);
        let mut doubts = Vec::new();
        doubts.extend(those(&self.clusters, |cluster| (cluster.count as f64) < FEW_DRAWS).map(Doubt::FewSolutions));
        doubts.extend(
            grouped.smc.as_ref().and_then(few).map(|clusters| Doubt::FewParticles { clusters, tempered: false }),
        );
        doubts.extend(grouped.sgld.as_ref().and_then(|(sgld, _)| few(sgld)).map(Doubt::FewChainDraws));
        doubts.extend(rung.and_then(few).map(|clusters| Doubt::FewParticles { clusters, tempered: true }));
        doubts.extend(grouped.llc_checks.iter().enumerate().filter_map(|(cluster, check)| check.doubt(Some(cluster))));
        if let Some(mixing) =
            self.audit.sgld_starts.as_ref().filter(|mixing| !mixing.converged && overheating(experiment).is_none())
        {
            doubts.push(Doubt::SgldNotConverged { rhat: mixing.loss.rhat, changed_cluster: mixing.changed_cluster });
        }
        match &self.tempered_posterior {
            Some(ladder)
                if ladder.fitted && (ladder.rung == 0 || ladder.nbeta_interval.1 > 10.0 * ladder.nbeta_interval.0) =>
            {
                doubts.push(Doubt::BetaNotIdentified { nbeta: ladder.nbeta, interval: ladder.nbeta_interval });
            }
            None if grouped.smc.is_some() => doubts.push(Doubt::BetaNotFitted),
            _ => (),
        }
        doubts
    }

    fn of_tempering(&self, experiment: &Experiment) -> Vec<Doubt> {
        let (xi, point, mut doubts) = (&self.xi, &self.audit.xi_identified, Vec::new());
        if experiment.provenance == Provenance::Trained {
            let unidentified = || Doubt::XiNotIdentified {
                xi: xi.best,
                interval: xi.interval,
                at_edge: point.at_edge,
                k: self.clusters.len(),
            };
            let flat = those(&self.clusters, |cluster| cluster.alpha <= 0.0 || cluster.alpha.is_nan())
                .filter(|_| self.spectral == Spectral::Cluster);
            doubts.extend(flat.map(Doubt::AlphaNotPositive).or((!point.identified).then(unidentified)));
        }
        let undefined = those(&self.clusters, |cluster| cluster.log_d_xi.is_nan());
        doubts.extend(undefined.map(|clusters| Doubt::DUndefined { clusters, xi: xi.used }));
        let least_nd = least_nd(
            experiment.problem.nbeta(),
            &self.clusters.iter().map(|cluster| cluster.log_d_xi).collect::<Vec<_>>(),
        );
        doubts.extend((least_nd <= 1.0).then_some(Doubt::InvertedWeights { least_nd }));
        // The verdict's doubts are warnings too, for scripts that read only these.
        for reason in &self.audit.verdict.reasons {
            if let Reason::Doubt(doubt) = reason
                && !doubts.contains(doubt)
                && !matches!(doubt, Doubt::ReferenceUnsound { .. })
            {
                doubts.push(doubt.clone());
            }
        }
        doubts
    }
}
