//! How do the solutions differ from the draws? One plain feature at a time.

use moonbayes_core::anatomy::units;
use moonbayes_core::engine::active;
use moonbayes_core::model::Problem;
use moonbayes_core::model::network::{Activation, squared_norm};
use moonbayes_core::parallel;
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::stats::{Histogram, column, kolmogorov_smirnov, mean_of, quantile};
use serde::{Deserialize, Serialize};

/// The maximum number of training points on which units are evaluated. A unit is dead if it fires on none of them.
const POINTS: usize = 1024;

/// Layers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feature {
    Loss,
    Norm(usize),
    /// How many of the layer's units never fire.
    DeadUnits(usize),
    /// The mean Q of the layer's units.
    Balance(usize),
}

/// One feature in one sample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spread {
    pub median: f64,
    /// The middle 90%.
    pub range: [f64; 2],
    /// The Kolmogorov–Smirnov distance from the solutions, which is the best that a threshold on this feature can do.
    pub separation: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contrast {
    pub feature: Feature,
    pub sgd: Spread,
    pub smc: Spread,
    /// The feature under the tempered posterior at the matched nβ.
    pub tempered: Option<Spread>,
}

impl Contrast {
    /// How well the feature separates the solutions from the nearest candidate: the match, or else the posterior.
    pub fn separation(&self) -> f64 {
        self.tempered.unwrap_or(self.smc).separation
    }
}

#[derive(Serialize, Deserialize)]
pub struct Contrasts {
    /// The best at separating first.
    pub features: Vec<Contrast>,
    /// For each feature, histograms of the solutions, the posterior, and the match if there is one. The loss is in
    /// log₁₀.
    pub histograms: Vec<Histogram>,
}

impl Contrasts {
    pub fn between(problem: &Problem, own: &Draws, posterior: &Draws, matched: Option<&Draws>) -> Self {
        let network = &problem.network;
        let columns = problem.data.train.sample("contrast", POINTS).columns();
        let measure = |(weights, &loss): (&&[f32], &f64)| {
            let mut values = vec![(Feature::Loss, loss)];
            for (number, layer) in (1..).zip(network.layers()) {
                values.push((Feature::Norm(number), squared_norm(&weights[layer.parameters()]).sqrt()));
            }
            for (number, (units, active)) in (1..)
                .zip(units(network, &problem.prior.for_balance(weights)).iter().zip(active(network, weights, &columns)))
            {
                values.push((Feature::Balance(number), mean_of(units, |unit| unit.balance())));
                let dead = active.iter().filter(|&&fires| !fires).count() as f64;
                if network.activation == Activation::Relu {
                    values.push((Feature::DeadUnits(number), dead));
                }
            }
            values
        };
        let samples = [own, posterior].into_iter().chain(matched);
        let samples: Vec<Vec<_>> =
            samples.map(|draws| parallel::map(draws.networks.iter().zip(&draws.losses), measure)).collect();
        let contrast = |(i, &(feature, _)): (usize, &(Feature, f64))| {
            let values: Vec<Vec<f64>> =
                samples.iter().map(|sample| column(sample, i).iter().map(|found| found.1).collect()).collect();
            let spread = |own: &Vec<f64>| Spread {
                median: quantile(own, 0.5),
                range: [0.05, 0.95].map(|level| quantile(own, level)),
                separation: kolmogorov_smirnov(&values[0], own),
            };
            let contrast = Contrast {
                feature,
                sgd: spread(&values[0]),
                smc: spread(&values[1]),
                tempered: values.get(2).map(spread),
            };
            Some((contrast, histogram(feature, &values)?))
        };
        let mut found: Vec<_> = samples[0][0].iter().enumerate().filter_map(contrast).collect();
        found.sort_by(|a, b| b.0.separation().total_cmp(&a.0.separation()));
        let (features, histograms) = found.into_iter().unzip();
        Self { features, histograms }
    }
}

/// The most extreme 1% of each sample is clamped, so that one stray network cannot squeeze the rest into a bin.
fn histogram(feature: Feature, samples: &[Vec<f64>]) -> Option<Histogram> {
    let shown = |values: &Vec<f64>| {
        let [low, high] = [0.005, 0.995].map(|level| quantile(values, level));
        let scaled = |value: f64| if feature == Feature::Loss { libm::log10(value.max(1e-30)) } else { value };
        values.iter().map(|value| scaled(value.max(low).min(high))).collect()
    };
    Histogram::from_groups(&samples.iter().map(shown).collect::<Vec<_>>())
}
