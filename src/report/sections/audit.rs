//! The audit of the paper's comparison: seven points, each with one sentence derived from its numbers.

use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::{Estimate, extent, logs};
use moonbayes_paper::analysis::clusters::chains::Mixing;
use moonbayes_paper::analysis::clusters::survey::Separation;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::audit::{MIN_ARI, Overlap, Variant};
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::NoiseFloor;
use moonbayes_paper::analysis::mass_comparison::holdout::Holdout;
use moonbayes_paper::analysis::mass_comparison::verdict::{MIN_COVERAGE, MIN_EFFECTIVE_SIZE};
use moonbayes_paper::tempering::Candidate;

use super::{Section, tables};
use crate::report::Element::{Figure, List, Table, Text};
use crate::report::advice::Advisor;
use crate::report::figures::audit as figures;
use crate::report::{fold, subheading, warnings};
use crate::summary::Summary;
use crate::text::{name_of, number, percent};

/// The audit's questions, in the order of its fields.
const QUESTIONS: [&str; 7] = [
    "How uncertain is the KL?",
    "Is ξ identified (Fig. 3)?",
    "Does fitting ξ help?",
    "Does SGLD only repeat where it started?",
    "Do the clusters exist?",
    "Is the posterior where the solutions are?",
    "Does the answer survive other choices?",
];

/// A sentence that answers each of the questions.
pub fn sentences(mass_comparison: &MassComparison, solutions: usize) -> [String; 7] {
    const SMC: &str = "the `smc` posterior";
    let audit = &mass_comparison.audit;
    let k = mass_comparison.clusters.len();
    let halves =
        if mass_comparison.masses.smc.is_some() { "enough seeds for every cluster to be in both halves" } else { SMC };
    [
        (audit.uncertainty.as_ref().map(|floors| uncertainty(mass_comparison, &floors[0])), "a posterior"),
        (Some(identification(mass_comparison)), ""),
        (audit.holdout.as_ref().map(|holdout| holdout_sentence(mass_comparison, holdout)), halves),
        (audit.sgld_starts.as_ref().map(|mixing| starts(mass_comparison, mixing)), "the `sgld` posterior"),
        (audit.clusters.as_ref().map(|by_k| existence(by_k, k)), "more distinct solutions"),
        (
            audit
                .coverage
                .as_ref()
                .map(|found| overlap(found, audit.choices.as_deref().unwrap_or_default(), k, solutions)),
            SMC,
        ),
        (audit.choices.as_deref().map(choices), "the `smc` posterior and tempered masses"),
    ]
    .map(|(sentence, needs)| sentence.unwrap_or_else(|| format!("Not known without {needs}.")))
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(mass_comparison) = &summary.mass_comparison else { return Section::default() };
    let audit = &mass_comparison.audit;
    let solutions = summary.solutions();
    let shown = [
        audit.uncertainty.as_ref().map(|floors| figures::uncertainty(mass_comparison, floors)),
        None,
        audit.holdout.as_ref().map(figures::holdout),
        audit.sgld_starts.as_ref().map(|mixing| figures::starts(mass_comparison, mixing)),
        audit.clusters.as_deref().map(figures::separation),
        audit.coverage.as_ref().map(|found| figures::coverage(mass_comparison, found, solutions)),
        audit.choices.as_deref().map(figures::choices),
    ];
    let numbered = (1..).zip(QUESTIONS).zip(sentences(mass_comparison, solutions));
    let lines: Vec<String> =
        numbered.map(|((index, question), sentence)| format!("{index}. {question} {sentence}")).collect();
    let points =
        lines.iter().zip(shown).flat_map(|(line, figure)| [Some(Text(line.clone())), figure.map(Figure)]).flatten();
    let choices = || audit.choices.iter().map(|variants| Table(tables::choices(variants)));
    let page = [
        fold("The audit"),
        Text("The audit asks, in seven questions, whether the comparison of masses above can be believed.".to_owned()),
    ]
    .into_iter()
    .chain(points)
    .chain(choices())
    .collect();
    Section { page, tables: choices().chain([subheading("Audit"), List(lines)]).collect(), ..Section::default() }
}

/// The sentence on sampling noise, for the headline posterior.
fn uncertainty(mass_comparison: &MassComparison, floor: &NoiseFloor) -> String {
    let [untempered, tempered] = [Candidate::Sgd, mass_comparison.audit.verdict.rule.into()]
        .map(|candidate| mass_comparison.headline(candidate).map(|row| row.kl.to_string()).unwrap_or_default());
    format!(
        "KL(`{}` ‖ SGD) is {untempered} untempered and {tempered} tempered, where sampling noise alone would give up to {}.",
        name_of(floor.posterior),
        number(floor.high)
    )
}

pub fn identification(mass_comparison: &MassComparison) -> String {
    let xi = &mass_comparison.xi;
    let point = &mass_comparison.audit.xi_identified;
    if point.identified {
        format!("ξ = {} is identified to within a factor of {}.", xi.best, number(point.span))
    } else {
        warnings::unidentified(mass_comparison)
    }
}

pub fn holdout_sentence(mass_comparison: &MassComparison, holdout: &Holdout) -> String {
    let [fitted, control] = holdout.fitted_and_control();
    let outcome = if holdout.beats_control {
        "beats the control"
    } else if holdout.gain.high() < 0.0 {
        "does worse than the control"
    } else if holdout.gain.low().is_nan() || holdout.gain.low() <= 0.0 {
        "does not measurably beat the control"
    } else if fitted >= holdout.untempered_kl {
        "does better than the control, but no better than untempered SGD"
    } else {
        "does better than the control by too little to matter"
    };
    format!(
        "On held-out seeds tempering {} {outcome}: KL {} against the control's {}, a gain of {}. Untempered SGD has {}.",
        if mass_comparison.xi.best.value.is_nan() { "at ξ = 1" } else { "with a fitted ξ" },
        number(fitted),
        number(control),
        holdout.gain,
        number(holdout.untempered_kl)
    )
}

fn starts(mass_comparison: &MassComparison, mixing: &Mixing) -> String {
    let both = mass_comparison.masses.sgld.as_ref().zip(mass_comparison.masses.smc.as_ref());
    let log_masses = |masses: &[Estimate]| logs(&masses.iter().map(|mass| mass.value).collect::<Vec<_>>());
    let from_smc = both.map(|(sgld, smc)| total_variation(&log_masses(sgld), &log_masses(smc)));
    format!(
        "{}: {} of its chains ever change cluster, and in total variation its masses are {} from those of its starting points{}.",
        if mixing.converged {
            "SGLD has converged"
        } else if mixing.tv_from_starts < 0.1 {
            "SGLD mostly stays where it started"
        } else {
            "SGLD has moved but not converged"
        },
        percent(mixing.changed_cluster),
        number(mixing.tv_from_starts),
        from_smc.map(|tv| format!(" and {} from `smc`", number(tv))).unwrap_or_default()
    )
}

fn existence(by_k: &[Separation], k: usize) -> String {
    let stable: Vec<String> =
        by_k.iter().filter(|row| row.split_half_ari >= MIN_ARI).map(|row| row.k.to_string()).collect();
    let sentence = |own: &Separation| {
        format!(
            "The {k} clusters {} between halves of the seeds (ARI {}, silhouette {}); {}.",
            if own.split_half_ari >= MIN_ARI { "repeat" } else { "do not repeat" },
            number(own.split_half_ari),
            number(own.silhouette),
            if stable.is_empty() {
                "no k is stable".to_owned()
            } else {
                format!("ARI reaches {MIN_ARI} for k = {}", stable.join(", "))
            }
        )
    };
    by_k.iter().find(|row| row.k == k).map(sentence).unwrap_or_default()
}

fn overlap(overlap: &Overlap, variants: &[Variant], k: usize, solutions: usize) -> String {
    let others = variants.iter().filter(|other| other.k == k && other.space != overlap.space);
    let others: Vec<String> =
        others.map(|other| format!("{} in `{}`", percent(other.coverage), name_of(other.space))).collect();
    let others = if others.is_empty() { String::new() } else { format!(" The coverage is {}.", others.join(", ")) };
    format!(
        "In the space `{}` the posterior is {}where the solutions are: {} of its draws lie among them, and the `density` weights have an effective sample size of {}{} out of the {solutions} solutions.{others}",
        name_of(overlap.space),
        if overlap.coverage.value < MIN_COVERAGE { "not " } else { "" },
        percent(overlap.coverage.value),
        if overlap.effective_size < MIN_EFFECTIVE_SIZE { "only " } else { "" },
        number(overlap.effective_size)
    )
}

fn choices(variants: &[Variant]) -> String {
    let (least, most) = extent(variants.iter().map(|variant| variant.tempered.kl.value)).unwrap_or_default();
    let count = |holds: fn(&Variant) -> bool| variants.iter().filter(|variant| holds(variant)).count();
    format!(
        "Over {} choices of space and k, tempering lowers KL in {} and raises it in {}, and tempered KL runs from {} to {}.",
        variants.len(),
        count(|variant| variant.tempered.kl.value < variant.untempered.kl.value),
        count(|variant| variant.tempered.kl.value > variant.untempered.kl.value),
        number(least),
        number(most)
    )
}
