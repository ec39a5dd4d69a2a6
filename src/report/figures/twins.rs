//! Memory against training time.

use moonbayes_chart::{Axis, Figure, Panel, curve};
use moonbayes_core::stats::Estimate;
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_paper::analysis::twins::{Memory, TwinAgreement};

use super::palette;

pub fn memory(kinds: &[(&str, &TwinAgreement)]) -> Figure {
    let panel = |&(name, twins): &(&str, &TwinAgreement)| {
        let line = |aspect, label, value: fn(&Memory) -> Estimate| {
            curve(twins.by_epoch.iter().map(|at| (at.epoch as f64, value(at))), palette::aspect(aspect), label)
        };
        Panel::new(
            Axis::log("epochs"),
            Axis::linear("memory of the initialization").reaching(0.0).reaching(1.0).within(-0.5, 1.0),
        )
        .titled(format!("{name} twins"))
        .with(line(FeatureSpace::Weights, ("weights", "in weights"), |at| at.weights))
        .with(line(FeatureSpace::Function, ("function", "in predictions"), |at| at.function))
    };
    let caption = "How much of its initialization a seed remembers as training goes on, with 95% bands. SGD can be in a steady state only where the reshuffled twins' memory has fallen to zero.";
    Figure::new("memory", caption, kinds.iter().map(panel).collect())
}
