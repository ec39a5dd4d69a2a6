//! Measures, cluster by cluster, what the theory assumes of SGD's motion.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Analysis, Evidence};
use crate::measure::diffusion::Growth;
use crate::measure::gradient_noise::{GradientNoise, is_plain, replica_diffusion};
use crate::measure::steady_state::SteadyState;
use crate::stats::{Interval, column, logs, mean};
use crate::tempering::Profile;

/// The gradient noise is measured on this many members of each cluster.
const MEMBERS: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterDiffusion {
    #[serde(flatten)]
    pub growth: Growth,
    /// D = lr·tr Σ / (2·batch·d); undefined with momentum or Adam.
    pub d: f64,
    pub d_interval: Interval,
    /// 1/D, to be set beside n.
    pub sample_size: f64,
    /// The D that the spread of restarted replicas shows.
    pub replica_d: f64,
    pub replica_d_interval: Interval,
    /// Of Σ, to be set beside the number of parameters.
    pub participation_ratio: f64,
    /// −L_c/D_c, normalised, to be set beside log p_c.
    pub predicted_log_mass: f64,
}

/// Nothing is known of imported networks.
pub fn measure(analysis: &Analysis, profile: &Profile) -> (Vec<ClusterDiffusion>, Option<SteadyState>) {
    if analysis.evidence.solutions[0].trajectory.epochs == 0 {
        return (Vec::new(), None);
    }
    let mut clusters: Vec<_> = (0..analysis.population.k).map(|cluster| of_cluster(analysis, cluster)).collect();
    let predicted = profile.theory(&logs(&clusters.iter().map(|cluster| cluster.d).collect::<Vec<_>>()));
    clusters.iter_mut().zip(predicted).for_each(|(cluster, log_mass)| cluster.predicted_log_mass = log_mass);
    (clusters, Some(steady_state(analysis)))
}

fn of_cluster(analysis: &Analysis, cluster: usize) -> ClusterDiffusion {
    let Evidence { settings, engine, .. } = analysis.evidence;
    let (sgd, n) = (&settings.sgd, engine.points());
    let members: Vec<_> = analysis.members(cluster).map(|member| analysis.evidence.solutions[member]).collect();
    let measure = |member: &&crate::measure::solution::Solution| {
        let noise = GradientNoise::at(engine, member.weights());
        let replicas =
            if is_plain(sgd) { replica_diffusion(engine, sgd, member.seed(), member.weights()) } else { f64::NAN };
        [noise.diffusion_constant(sgd, n), replicas, noise.participation_ratio]
    };
    let measured: Vec<_> = members.par_iter().take(MEMBERS).map(measure).collect();
    let [d, replica_d, ratios] = [0, 1, 2].map(|quantity| column(&measured, quantity));
    let walks: Vec<&[f32]> = members.iter().map(|member| &member.trajectory.displacements[..]).collect();
    ClusterDiffusion {
        growth: Growth::of(&sgd.recorded_steps(n), &walks),
        d: mean(&d),
        d_interval: Interval::of_mean(&d).clamp(0.0, f64::INFINITY),
        sample_size: 1.0 / mean(&d),
        replica_d: mean(&replica_d),
        replica_d_interval: Interval::of_mean(&replica_d).clamp(0.0, f64::INFINITY),
        participation_ratio: mean(&ratios),
        predicted_log_mass: f64::NAN,
    }
}

fn steady_state(analysis: &Analysis) -> SteadyState {
    let Evidence { settings, network, .. } = analysis.evidence;
    let mut epochs = settings.sgd.snapshot_epochs();
    epochs.retain(|&epoch| epoch < settings.sgd.epochs);
    let mut paths = Vec::new();
    for solution in &analysis.evidence.solutions {
        let earlier = solution.trajectory.snapshots.chunks(network.dim()).take(epochs.len());
        paths.push(earlier.chain([solution.weights()]).collect::<Vec<_>>());
    }
    epochs.push(settings.sgd.epochs);
    let labels: Vec<_> = (0..epochs.len()).map(|time| analysis.labels(&column(&paths, time))).collect();
    SteadyState::of(epochs, &labels, analysis.population.k, &paths)
}
