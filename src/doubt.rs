//! Every doubt about a result, with the figures behind it. `report::doubts` gives each its code and its words.

use serde::{Deserialize, Serialize};

use crate::cluster::{Obstacle, Space};
use crate::stats::Interval;

/// Clusters, by their numbers from 0.
pub type Clusters = Vec<usize>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    // The data and the training.
    FeatureScale {
        feature: String,
        mean: f64,
        deviation: f64,
    },
    TargetScale {
        target: String,
        mean: f64,
        deviation: f64,
    },
    LoneClass(String),
    /// The run's data.csv or test.csv is not what the run uses.
    DataFileAltered {
        name: String,
        is_truncated: bool,
    },
    /// An earlier release took these for features, though they look like a row counter or the label.
    EarlierColumns(Vec<String>),
    /// An earlier release changed imported networks to fit the run's model.
    EarlierImport,
    SeedsDiverged {
        count: usize,
        of: usize,
        cause: Cause,
    },
    SeedsAtChance {
        count: usize,
        of: usize,
        cause: Cause,
    },
    Imported,
    /// Imported chains are worth far fewer draws than they have, or disagree.
    ChainsUnmixed {
        rhat: f64,
        ess: f64,
        draws: usize,
    },
    /// A judged method's networks fit no better than a constant.
    MethodAtChance {
        method: String,
        loss: f64,
    },
    MethodUnmixed {
        method: String,
        rhat: f64,
        ess: f64,
    },
    StageMissing(Missing),
    TwinsMissing,

    // The LLC.
    LlcDiverged {
        chains: usize,
        of: usize,
    },
    LlcNegative {
        count: usize,
        of: usize,
    },
    /// The trace rose by this share of the estimate.
    LlcRising {
        share: f64,
    },
    /// Each estimate is a mean and its standard error.
    LlcBiased {
        cluster: Option<usize>,
        quick: [f64; 2],
        exact: [f64; 2],
    },

    /// More than `most`, which is d/2.
    LlcTooLarge {
        count: usize,
        of: usize,
        most: f64,
    },

    // The posteriors.
    /// So many checks failed, and this is the coldest that matters.
    ReferenceUnsound {
        check: RungCheck,
        failed: usize,
        of: usize,
    },
    /// The chains' mean loss is above any that the posterior could have.
    SgldOverheated {
        loss: f64,
        expected: f64,
    },
    SmcUnbalanced {
        layer: usize,
        found: f64,
        exact: f64,
    },
    SgldDiverged {
        chains: usize,
        of: usize,
    },
    SgldNotConverged {
        rhat: f64,
        changed_cluster: f64,
    },
    SmcUncertain {
        error: f64,
    },
    /// The evidence is still rising at the coldest rung, which stands for this noise.
    EvidenceRising {
        noise: f64,
    },
    /// So many points have a log likelihood whose variance is too large for WAIC.
    WaicUnreliable {
        points: usize,
    },
    /// λ(n) is surely above half the number of parameters.
    LambdaTooLarge {
        lambda: f64,
        most: f64,
    },
    FewSolutions(Clusters),
    FewChainDraws(Clusters),
    /// At the posterior, or at the chosen rung if `tempered`.
    FewParticles {
        clusters: Clusters,
        tempered: bool,
    },
    BetaNotIdentified {
        nbeta: f64,
        interval: Interval,
    },
    BetaNotFitted,

    // The clusters and their tempering.
    NoClusters(Obstacle, Cause),
    OneCluster,
    MostlyAtChance {
        share: f64,
    },
    AlphaNotPositive(Clusters),
    XiNotIdentified {
        xi: f64,
        interval: Interval,
        at_edge: bool,
        k: usize,
    },
    DUndefined {
        clusters: Clusters,
        xi: f64,
    },
    InvertedWeights {
        least_nd: f64,
    },
    LowCoverage {
        coverage: f64,
        space: Space,
    },
    UnstableClusters {
        ari: f64,
    },
    FewEffectiveSolutions {
        size: f64,
    },
    SpacesDisagree {
        space: Space,
        total_variation: Interval,
    },

    // The theory's assumptions.
    NoPowerLaw(Clusters),
    NotPlainSgd,
    MassesMoving,
    Drifting {
        speed: f64,
    },

    // Predictions at a user's points.
    /// Rows, from 1, at which the networks overflow.
    Overflow(Vec<usize>),
    // The Fokker–Planck study.
    GridTooCoarse,
    EvolutionTooCoarse,
    ParticlesNotSettled,
    ParticlesDisagree,
    BasinInverted {
        least_nd: f64,
    },
    BasinUnvisited,
}

/// What has likely spoilt training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Rate,
    Epochs,
    InitScale,
    Temperature,
    WeightDecay,
    /// The networks were imported.
    Elsewhere,
}

/// A stage that a comparison went without.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Missing {
    Llc,
    Sgld,
    Smc,
    Colder,
}

/// The clusters of which something holds, if there are any.
pub fn those<T>(clusters: &[T], holds: impl Fn(&T) -> bool) -> Option<Clusters> {
    Some((0..clusters.len()).filter(|&c| holds(&clusters[c])).collect()).filter(|found: &Clusters| !found.is_empty())
}

/// What a check of the reference looks at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Quantity {
    /// Σ w·∂U/∂w over a layer, from 1. Its mean is the layer's number of parameters.
    Virial(usize),
    /// The mean before long moves, which should be the mean after them.
    RelaxedLoss,
    RelaxedNorm,
    /// The direct test's bound between halves of the replicates.
    Agreement,
}

/// One check of the reference, at one rung.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RungCheck {
    pub quantity: Quantity,
    pub nbeta: f64,
    pub value: f64,
    pub expected: f64,
    pub se: f64,
    pub passed: bool,
}
