//! What the theory assumes of SGD's motion, measured.

use moonbayes_paper::analysis::diffusion::{ClusterDiffusion, Diffusion};
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::cluster;
use moonbayes_paper::measure::steady_state::SteadyState;

use super::Section;
use crate::report::advice::Advisor;
use crate::report::figures::motion as figures;
use crate::report::notes::rate_of_measured_d;
use crate::report::table::Cell::{Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold};
use crate::summary::Summary;
use crate::summary::overview::Overview;
use crate::text::size;

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some((diffusion, (cluster_analysis, mass_comparison))) = summary.diffusion().zip(summary.clustered()) else {
        return Section::default();
    };
    let clusters = &diffusion.clusters;
    let steady = &diffusion.steady_state;
    let table = || Element::Table(table(diffusion, mass_comparison, &summary.overview));
    let mut page = vec![fold("Diffusion and the steady state"), Element::Figure(figures::fig1(clusters)), table()];
    let rate = || rate_of_measured_d(&advisor.settings.sgd).map(Element::Text);
    if diffusion.inverse_d.is_finite() {
        page.extend(rate());
        page.push(Element::Figure(figures::diffusion_constant(clusters, mass_comparison)));
    }
    page.extend([
        Element::Text(settling(steady)),
        Element::Figure(figures::steady_state(steady, cluster_analysis.labels.len())),
    ]);
    Section {
        page,
        tables: [table()].into_iter().chain(rate()).chain([Element::Text(settling(steady))]).collect(),
        ..Section::default()
    }
}

fn settling(steady: &SteadyState) -> String {
    let masses = match steady.masses_moving {
        Some(true) => "The cluster masses are still moving",
        Some(false) => "The cluster masses have stopped moving, within chance",
        None => "Training is too short to tell whether the masses move",
    };
    let drift = match steady.drifting {
        Some(true) => {
            format!("displacement has a linear part of {} an epoch, so there is no steady state", steady.drift)
        }
        Some(false) => "displacement shows no linear part".to_owned(),
        None => "there are too few snapshots to measure a drift".to_owned(),
    };
    format!("{masses}; {drift}.")
}

fn table(diffusion: &Diffusion, mass_comparison: &MassComparison, overview: &Overview) -> Table {
    let row = |(c, measured): (usize, &ClusterDiffusion)| {
        vec![
            field("cluster", "cluster", Text(cluster::name(c))),
            field("alpha_early", "α, early", Number(measured.growth.alpha_early)),
            field("alpha_late", "α, late", Number(measured.growth.alpha_late)),
            field("r_squared", "power law's R-squared", Number(measured.growth.r_squared)),
            field("d", "D, from gradient noise", Estimated(measured.d)),
            field("replica_d", "D, from replicas", Estimated(measured.replica_d)),
            field("sample_size", format!("1/D (posterior: {})", size(overview.nbeta)), Number(measured.sample_size)),
            field(
                "participation_ratio",
                format!("participation ratio (d = {})", overview.parameters),
                Number(measured.participation_ratio),
            ),
            field("predicted_log_mass", "log mass that D predicts", Number(measured.predicted_log_mass)),
            field("log_mass", "log mass observed", Number(mass_comparison.log_masses.sgd[c])),
        ]
    };
    Table::new(
        "What the theory assumes of SGD's motion, measured with no fitted scale.",
        diffusion.clusters.iter().enumerate().map(row),
    )
    .saved_as("diffusion")
    .transposed()
}
