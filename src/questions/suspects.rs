//! What in the data or the settings may be other than the user meant.

use super::experiment::Experiment;
use crate::doubt::{Cause, Doubt, Lacking};
use crate::measure::prediction::Ensemble;
use crate::measure::solution::Provenance;
use crate::model::data::{Data, moments};
use crate::model::network::Layer;
use crate::settings::Settings;
use crate::stats::argmin;

/// What can be doubted before any work.
pub fn of_data(data: &Data) -> Vec<Doubt> {
    let (train, notes) = (&data.train, &data.notes);
    // The starting weights, the rate and the prior all assume features and targets of about unit size.
    let far = |&(mean, deviation): &(f64, f64)| mean.hypot(deviation) > 5.0 || (deviation > 0.0 && deviation < 0.1);
    let farthest = |names: &[String], values| {
        let found = names.iter().cloned().zip(moments(values)).filter(|(_, scale)| far(scale));
        found.max_by(|(_, a), (_, b)| a.0.hypot(a.1).total_cmp(&b.0.hypot(b.1)))
    };
    let lone = train.sizes().iter().position(|&size| size == 1).filter(|_| train.classes > 2);
    let doubts = [
        farthest(&train.names, &train.features).map(|(feature, (mean, deviation))| Doubt::FeatureScale {
            feature,
            mean,
            deviation,
        }),
        farthest(&train.target_names, &train.targets).map(|(target, (mean, deviation))| Doubt::TargetScale {
            target,
            mean,
            deviation,
        }),
        (!notes.counters.is_empty()).then(|| Doubt::RowCounter(notes.counters.clone())),
        notes
            .likelier_label
            .clone()
            .zip(notes.label.clone())
            .map(|(likelier, taken)| Doubt::LikelierLabel { taken, likelier }),
        lone.map(|class| Doubt::LoneClass(data.class_name(class).to_owned())),
    ];
    let merged = notes
        .spellings
        .iter()
        .any(|spellings| spellings.len() > 1)
        .then(|| Doubt::MergedLabels(notes.spellings.clone()));
    doubts.into_iter().chain([merged]).flatten().collect()
}

/// The setting that is likeliest to have spoilt training: one that is far out of the ordinary, or else the `usual` one.
pub fn cause(Settings { network, sgd, .. }: &Settings, provenance: Provenance, usual: Cause) -> Cause {
    let suspects = [
        (provenance == Provenance::Imported, Cause::Elsewhere),
        (sgd.lr > 2.0, Cause::Rate),
        (!(0.02..5.0).contains(&network.init_scale), Cause::InitScale),
        (sgd.temperature >= 0.1, Cause::Temperature),
        (sgd.weight_decay >= 0.1, Cause::WeightDecay),
        (sgd.lr > 0.1, Cause::Rate),
    ];
    suspects.into_iter().find(|suspect| suspect.0).map_or(usual, |suspect| suspect.1)
}

/// Whether imported networks fit far better if their outputs stand for the classes in another order.
pub fn class_order(experiment: &Experiment) -> Option<Doubt> {
    let networks = Some(&experiment.sgd.networks).filter(|all| {
        experiment.provenance == Provenance::Imported
            && !all.is_empty()
            && !experiment.problem.data.train.is_regression()
    })?;
    let (data, points) = (&experiment.problem.data, experiment.problem.data.train.sample("class order", 2048));
    let ensemble = Ensemble::of(&experiment.problem.network, &networks[..networks.len().min(64)], &points.columns());
    // As `[output][class]`, the share of the points of that class that get that output.
    let (k, sizes) = (points.classes, points.sizes());
    let mut shares = vec![vec![0.0; k]; k];
    for (point, class) in points.labels.iter().map(|&label| usize::from(label)).enumerate() {
        shares[ensemble.choice(point)][class] += 1.0 / (k * sizes[class]) as f64;
    }
    // Outputs trade classes for as long as that helps.
    let mut order: Vec<usize> = (0..k).collect();
    let accuracy = |order: &[usize]| (0..k).map(|output| shares[output][order[output]]).sum::<f64>();
    let given = accuracy(&order);
    loop {
        let loss = |(a, b): (usize, usize)| {
            shares[a][order[a]] + shares[b][order[b]] - shares[a][order[b]] - shares[b][order[a]]
        };
        let Some(best) =
            argmin((0..k * k).map(|pair| loss((pair / k, pair % k)))).filter(|pair| loss((pair / k, pair % k)) < -1e-9)
        else {
            break;
        };
        order.swap(best / k, best % k);
    }
    // Networks that have learned nothing can gain a little by luck.
    let (better, luck) = (accuracy(&order), 1.5 / (points.len() as f64).sqrt());
    let is_far = better - given > (0.6 / k as f64).min(0.3).max(luck) && better > 1.0 / k as f64 + 0.15;
    let classes = order.iter().map(|&class| data.class_name(class).to_owned()).collect();
    is_far.then_some(Doubt::ClassOrder { classes, accuracy: [given, better] })
}

/// Whether imported networks were changed to fit the run's model, whose posterior is then not theirs.
pub fn other_model(experiment: &Experiment) -> Option<Doubt> {
    let (networks, layers) = (&experiment.sgd.networks, experiment.problem.network.layers());
    let is_bare = |layer: &&Layer| {
        layer.biased && networks.iter().all(|weights| weights[layer.biases()].iter().all(|&bias| bias == 0.0))
    };
    let bare = if experiment.provenance == Provenance::Imported && !networks.is_empty() {
        layers.iter().filter(is_bare).count()
    } else {
        0
    };
    let biases = (bare > 0).then_some(if bare == layers.len() { Lacking::All } else { Lacking::Some });
    (experiment.merged_logits || bare > 0).then_some(Doubt::OtherModel { logits: experiment.merged_logits, biases })
}
