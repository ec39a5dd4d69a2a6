//! The evidence and the learning coefficient, and how that differs from the LLC.

use moonbayes_core::free_energy::{Criteria, FreeEnergy, LadderRow};
use moonbayes_core::model::noise::RegressionNoise;
use moonbayes_core::stats::Estimate;

use super::Section;
use crate::report::Element::{self, Figure, Numbers, Text};
use crate::report::advice::Advisor;
use crate::report::figures::free_energy as figures;
use crate::report::table::Cell::{self, Estimated, Number};
use crate::report::table::{Table, field};
use crate::report::{fold, heading};
use crate::summary::Summary;
use crate::text::{self, number, size};

/// The noise in use is said to be off if the best one differs by this share.
const OFF: f64 = 0.05;

fn with_error(estimate: Estimate) -> String {
    text::with_error(estimate.value, estimate.error())
}

/// The log evidence with its 95% interval.
pub fn evidence(criteria: &Criteria) -> String {
    let caveat = if criteria.log_evidence_bracketed { "" } else { " (the replicates' error only)" };
    Cell::Rounded(criteria.log_evidence).shown() + caveat
}

/// A regression's noise, if it is learned.
pub fn learned_noise(summary: &Summary) -> Option<String> {
    if !matches!(summary.data.noise, Some(RegressionNoise::Learned(_))) {
        return None;
    }
    let criteria = summary.criteria()?;
    let in_own_units = summary.data.targets.iter().zip(&criteria.label_noise);
    let in_own_units: Vec<String> =
        in_own_units.map(|(target, &noise)| format!("{} in the units of `{target}`", number(noise))).collect();
    let in_own_units =
        if summary.data.is_standardized { format!(", which is {}", in_own_units.join(" and ")) } else { String::new() };
    Some(format!("The learned noise is {}{in_own_units}.", criteria.noise))
}

/// The free energy's line in the list of stages.
pub fn line(FreeEnergy { criteria, .. }: &FreeEnergy) -> String {
    let is_fixed = criteria.noise.low() == criteria.noise.high();
    let best = Some(criteria.best_noise.value).filter(|noise| noise.is_finite() && is_fixed);
    format!(
        "Free energy: λ(n) {}, {}WAIC {}{}{}.",
        with_error(criteria.lambda),
        if criteria.wbic.value.is_nan() { String::new() } else { format!("WBIC {}, ", with_error(criteria.wbic)) },
        with_error(criteria.waic),
        if criteria.waic_reliable { "" } else { " (unreliable)" },
        best.map(|noise| format!("; the evidence is highest at noise {}", number(noise))).unwrap_or_default()
    )
}

/// The first screen of a run that has only the posterior.
pub fn answer(summary: &Summary, advisor: &Advisor) -> Section {
    let is_alone = summary.overview.sgd.is_none() && summary.scoreboard.is_empty();
    if !is_alone {
        return Section::default();
    }
    if summary.is_withheld() {
        let text = || {
            vec![Element::Answer(
                "What is the model's log evidence? Withheld.".to_owned(),
                "The posterior failed its checks or did not fit the budget.".to_owned(),
            )]
        };
        return Section { page: text(), lead: text(), ..Section::default() };
    }
    let Some(FreeEnergy { criteria, .. }) = &summary.free_energy else {
        return Section::default();
    };
    let text = || {
        let question = format!("What is the model's log evidence? {}.", evidence(criteria));
        vec![
            Element::Answer(
                question,
                format!(
                    "Its learning coefficient λ(n) is {}{}.",
                    with_error(criteria.lambda),
                    if summary.is_lambda_too_large() {
                        ", which is above half its parameters, and so far from its limit"
                    } else {
                        ""
                    }
                ),
            ),
            Text(format!("To ask whether SGD samples this posterior, run `{}`.", advisor.command("study"))),
        ]
    };
    Section { page: text(), lead: text(), ..Section::default() }
}

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(found) = &summary.free_energy else { return Section::default() };
    let criteria = &found.criteria;
    let llc = summary.overview.llc.as_ref();
    let waic_meaning = if criteria.waic_reliable {
        "WAIC, the log loss to expect on n new points"
    } else {
        "WAIC, which is unreliable here"
    };
    let wbic = if criteria.wbic.value.is_nan() { "withheld".to_owned() } else { with_error(criteria.wbic) };
    let numbers = [
        (evidence(criteria), "log evidence: higher is better"),
        (with_error(criteria.lambda), "λ(n), the learning coefficient at the posterior"),
        (wbic, "WBIC, a rough −log evidence"),
        (with_error(criteria.waic), waic_meaning),
    ];
    let numbers = || Numbers(numbers.iter().map(|(value, meaning)| (value.clone(), (*meaning).to_owned())).collect());
    let table = || Element::Table(coefficients(summary, found));
    let mut page = vec![
        heading("The evidence and the learning coefficient"),
        numbers(),
        Text(conclusions(summary, found, advisor)),
    ];
    if found.has_ladder() {
        // No true LLC is this large, and drawing one would flatten the curve.
        let drawn = llc.filter(|llc| llc.mean.value.abs() < summary.overview.parameters as f64);
        let point = drawn.map(|llc| ((llc.nbeta, llc.mean.value), llc.localization));
        page.push(Figure(figures::ladder(found, summary.overview.nbeta, point)));
    }
    page.extend(llc.map(|_| table()));
    if found.has_ladder() {
        page.extend([fold("At other temperatures"), Element::Table(ladder(found, summary.overview.nbeta))]);
    }
    Section { page, tables: [numbers()].into_iter().chain(llc.map(|_| table())).collect(), ..Section::default() }
}

/// What a reader may conclude.
fn conclusions(summary: &Summary, found: &FreeEnergy, advisor: &Advisor) -> String {
    let criteria = &found.criteria;
    let mut text = format!(
        "Brackets are a 95% interval, and each ± is a standard error; both are of the sampling alone. On the same data, prefer the model whose interval of evidence lies wholly higher. λ(n) counts half of the \
         directions that the data pin down, and a regular model with these {} parameters would have {}. It belongs to this n and this prior, and only \
         tends to the theory's coefficient as n grows.",
        summary.overview.parameters,
        summary.overview.parameters as f64 / 2.0
    );
    if summary.is_lambda_too_large() {
        text += " Here it is above even that, so it is far from its limit: do not quote it as the model's coefficient.";
    }
    if found.unreliable_points > 0 {
        text += &format!(
            " WAIC is unreliable, since the log likelihood varies too much at {} of the points.",
            found.unreliable_points
        );
    }
    if let Some(noise) = learned_noise(summary) {
        return format!("{text} {noise} The evidence has it integrated out, and λ(n) and WBIC are at its median.");
    }
    let (finding, command) = match criteria.best_noise.value {
        _ if criteria.noise.value.is_nan() || !found.has_ladder() => return text,
        best if best.is_nan() && found.is_rising() => (
            format!("The noise level ({}) is too high for this data. To learn it", number(criteria.noise.value)),
            advisor.learning_noise(),
        ),
        best if best.is_nan() => (
            format!("The noise level ({}) is far too low for this data. To learn it", number(criteria.noise.value)),
            advisor.learning_noise(),
        ),
        best => {
            let finding = format!(
                "The evidence is highest at a noise of {}, and {} is in use",
                with_error(criteria.best_noise),
                number(criteria.noise.value)
            );
            if (best / criteria.noise.value - 1.0).abs() > OFF {
                (finding + ". To learn it", advisor.learning_noise())
            } else {
                (finding, None)
            }
        }
    };
    format!("{text} {finding}{}.", command.map(|command| format!(": `{command}`")).unwrap_or_default())
}

/// λ(n) beside each cluster's LLC, or else beside the mean LLC.
fn coefficients(summary: &Summary, found: &FreeEnergy) -> Table {
    let row = |name: String, value, nbeta, localization| {
        vec![
            field("quantity", "quantity", Cell::Text(name)),
            field("value", "value", Estimated(value)),
            field("nbeta", "nβ", Number(nbeta)),
            field("localization", "γ", Number(localization)),
        ]
    };
    let global = found.criteria.lambda;
    let mut rows = vec![row("λ(n), of the whole posterior".to_owned(), global, summary.overview.nbeta, f64::NAN)];
    if let Some(llc) = &summary.overview.llc {
        let clusters = summary.mass_comparison.iter().flat_map(|mass_comparison| &mass_comparison.clusters);
        let local = clusters.map(|cluster| (cluster.name.as_str(), cluster.llc));
        let local = local.chain([("all solutions", llc.mean)]);
        rows.extend(local.map(|(name, value)| row(format!("LLC of {name}"), value, llc.nbeta, llc.localization)));
    }
    let caption = "λ(n) and the local learning coefficient (LLC) are different quantities: never quote one for the other. The LLC ties a chain to one solution \
        by a localization of strength γ, at a smaller nβ. So it counts only the directions that the loss constrains more than the localization does, and falls as γ rises.";
    Table::new(caption, rows).saved_as("learning_coefficients")
}

fn ladder(found: &FreeEnergy, posterior: f64) -> Table {
    let row = |rung: &LadderRow| {
        vec![
            field("nbeta", "nβ", Number(rung.nbeta)),
            field("log_z", "log Z", Cell::Rounded(rung.log_z)),
            field("mean_loss", "mean loss", Estimated(rung.mean_loss)),
            field("lambda", "λ(nβ)", Estimated(rung.lambda)),
        ]
    };
    let at_n = found.ladder.partition_point(|rung| rung.nbeta < posterior);
    let shown = found.ladder.iter().skip(at_n % 4).step_by(4);
    let caption = format!(
        "Every fourth temperature that was sampled, with 95% intervals; the CSV has all. The posterior is at nβ = {}.",
        size(posterior)
    );
    Table::new(caption, shown.map(row)).with_csv(found.ladder.iter().map(row)).saved_as("ladder")
}
