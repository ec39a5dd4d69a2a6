//! Does SGD move as the theory assumes: by one power law, with one D, to a steady state?

use moonbayes_core::parallel;
use moonbayes_core::stats::{Estimate, column, logs, mean};
use serde::{Deserialize, Serialize};

use super::clusters::Clustered;
use crate::measure::diffusion::Growth;
use crate::measure::gradient_noise::{GradientNoise, replica_diffusion};
use crate::measure::solution::{Provenance, Solution};
use crate::measure::steady_state::SteadyState;
use crate::tempering::ClusterProfile;

/// The gradient noise is measured on this many members of each cluster.
const MEMBERS: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterDiffusion {
    pub growth: Growth,
    /// D = lr·tr Σ / (2·batch·d); undefined with momentum or Adam.
    pub d: Estimate,
    /// 1/D, for comparison with n.
    pub sample_size: f64,
    /// The D that the spread of restarted replicas shows.
    pub replica_d: Estimate,
    /// The participation ratio of Σ, for comparison with the number of parameters.
    pub participation_ratio: f64,
    /// −L_c/D_c, normalised, for comparison with log p_c.
    pub predicted_log_mass: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Diffusion {
    pub clusters: Vec<ClusterDiffusion>,
    /// 1/D, with D averaged over the seeds.
    pub inverse_d: f64,
    pub steady_state: SteadyState,
}

impl Diffusion {
    /// `None` for imported networks, whose training is unknown.
    pub fn measure(clustered: &Clustered) -> Option<Self> {
        if clustered.experiment.provenance == Provenance::Imported {
            return None;
        }
        let mut clusters: Vec<_> = (0..clustered.k()).map(|cluster| measure_cluster(clustered, cluster)).collect();
        let population = clustered.population();
        let d = clusters.iter().map(|cluster| cluster.d.value).collect::<Vec<_>>();
        let predicted = ClusterProfile::from_population(&population).theory(logs(&d));
        clusters.iter_mut().zip(predicted).for_each(|(cluster, log_mass)| cluster.predicted_log_mass = log_mass);
        let inverse_d = 1.0 / population.shares().iter().zip(&d).map(|(share, d)| share * d).sum::<f64>();
        Some(Self { clusters, inverse_d, steady_state: steady_state(clustered) })
    }
}

fn measure_cluster(clustered: &Clustered, cluster: usize) -> ClusterDiffusion {
    let engine = clustered.experiment.engine;
    let sgd = &clustered.experiment.training();
    let n = engine.points();
    let members: Vec<_> = clustered.members(cluster).map(|member| clustered.experiment.solutions[member]).collect();
    let measure = |member: &&Solution| {
        let noise = GradientNoise::at(engine, member.weights());
        let replicas =
            if sgd.is_plain() { replica_diffusion(engine, sgd, member.seed(), member.weights()) } else { f64::NAN };
        [noise.diffusion_constant(sgd, n), replicas, noise.participation_ratio]
    };
    let measured: Vec<_> = parallel::map(members.iter().take(MEMBERS), measure);
    let [d, replica_d, ratios] = [0, 1, 2].map(|quantity| column(&measured, quantity));
    let walks: Vec<&[f32]> = members.iter().map(|member| &member.trajectory.displacements[..]).collect();
    ClusterDiffusion {
        growth: Growth::fit(&sgd.recorded_steps(n), &walks),
        d: Estimate::t_interval(&d).clamp(0.0, f64::INFINITY),
        sample_size: 1.0 / mean(&d),
        replica_d: Estimate::t_interval(&replica_d).clamp(0.0, f64::INFINITY),
        participation_ratio: mean(&ratios),
        predicted_log_mass: f64::NAN,
    }
}

fn steady_state(clustered: &Clustered) -> SteadyState {
    let epochs = clustered.experiment.settings.sgd.path_epochs();
    let paths: Vec<_> = clustered.experiment.solutions.iter().map(|solution| solution.trajectory.path()).collect();
    let labels: Vec<_> = (0..epochs.len()).map(|time| clustered.labels(&column(&paths, time))).collect();
    SteadyState::measure(epochs, &labels, clustered.k(), &paths)
}
