//! What in the data or the settings may be other than the user meant.

use crate::doubt::{Cause, Doubt};
use crate::measure::solution::Provenance;
use crate::model::data::{Data, FarColumn, far_from_unit_scale};
use crate::settings::Settings;

/// What can be doubted before any work.
pub fn of_data(data: &Data) -> Vec<Doubt> {
    let (train, doubtful) = (&data.train, &data.notes.doubtful);
    let lone = train.sizes().iter().position(|&size| size == 1).filter(|_| train.classes > 2);
    let doubts = [
        far_from_unit_scale(&train.names, &train.features)
            .map(|FarColumn { name, mean, deviation }| Doubt::FeatureScale { feature: name, mean, deviation }),
        far_from_unit_scale(&train.target_names, &train.targets)
            .map(|FarColumn { name, mean, deviation }| Doubt::TargetScale { target: name, mean, deviation }),
        (!doubtful.is_empty()).then(|| Doubt::EarlierColumns(doubtful.clone())),
        lone.map(|class| Doubt::LoneClass(data.classes[class].clone())),
    ];
    doubts.into_iter().flatten().collect()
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
