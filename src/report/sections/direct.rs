//! The two answers, and how the solutions differ from the posterior's draws.

use super::{Section, distance};
use crate::questions::balance::Balance;
use crate::questions::direct::contrast::{Contrast, Feature, Spread};
use crate::questions::direct::{Answer, Direct, Finding, LEAST_SOLUTIONS, Need, THRESHOLD, TwoSample};
use crate::questions::distance::Distance;
use crate::questions::spaces::Aspect;
use crate::questions::summary::Summary;
use crate::report::Element::{self, Figure};
use crate::report::advice::Advisor;
use crate::report::figures::direct as figures;
use crate::report::heading;
use crate::report::table::Cell::{Count, Estimate, Number, Text};
use crate::report::table::{Table, field};
use crate::stats::Interval;
use crate::text::{name_of, number, size, two_places};

/// So many features are named and drawn.
const NAMED: usize = 3;
const QUESTIONS: [&str; 2] = ["Is it the posterior?", "Is it some tempered posterior?"];

pub const NO_BALANCE: &str =
    "The balance identity is for hidden ReLU or linear units only, since no others can be rescaled.";
pub const SCALED: &str = "With several σ the identity holds of the parameters over their σ: see scaled_balance.";
pub const UNTESTED: &str = "There is nothing to test without both solutions and the SMC posterior.";

/// For each of the two answers, its reason and the command that would settle it.
pub fn explained(direct: &Direct, summary: &Summary, advisor: &Advisor) -> [(String, Option<String>); 2] {
    let formula = if summary.data.noise.is_some() { "n/s²" } else { "n" };
    let posterior = reason(
        &direct.posterior,
        &format!("the posterior's draws (nβ = {formula} = {})", size(summary.overview.nbeta)),
        summary,
        summary.distances().map(|found| &found.posterior),
    );
    [(posterior, &direct.posterior), (tempered_reason(summary), &direct.tempered)]
        .map(|(reason, finding)| (reason, finding.need.and_then(|need| remedy(need, advisor))))
}

/// The first screen.
pub fn answers(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(direct) = summary.direct() else {
        let said = || vec![Element::Answer(format!("{} Undecided.", QUESTIONS.join(" ")), UNTESTED.to_owned())];
        return Section { page: said(), lead: said(), ..Section::default() };
    };
    let (both, explained) = ([&direct.posterior, &direct.tempered], explained(direct, summary, advisor));
    let said = || {
        (0..2)
            .map(|i| Element::Answer(format!("{} {}.", QUESTIONS[i], capital(both[i].answer)), explained[i].0.clone()))
    };
    let mut next: Vec<String> = explained.iter().filter_map(|(_, command)| command.clone()).collect();
    next.dedup();
    let settle = next
        .iter()
        .filter(|_| !summary.is_unsound())
        .map(|command| Element::Text(format!("To settle it, run `{command}` in the run's folder.")));
    Section { page: said().chain(settle).collect(), lead: said().collect(), next, ..Section::default() }
}

/// The end of the first screen.
pub fn picture(summary: &Summary, _: &Advisor) -> Section {
    let direct = summary.direct();
    let page = [Element::Contents]
        .into_iter()
        .chain(direct.map(|direct| Figure(figures::bound(direct, summary.overview.nbeta))));
    Section {
        page: page.collect(),
        lead: direct.and_then(differences).map(Element::Text).into_iter().collect(),
        ..Section::default()
    }
}

fn capital(answer: Answer) -> &'static str {
    match answer {
        Answer::Yes => "Yes",
        Answer::No => "No",
        Answer::Undecided => "Undecided",
    }
}

/// The distance is left out where the reference cannot be trusted.
fn reason(finding: &Finding, draws: &str, summary: &Summary, distance: Option<&Distance>) -> String {
    if finding.need == Some(Need::SoundReference) {
        return "The reference failed its checks at a rung that this answer uses.".to_owned();
    }
    let distance = distance.map(|distance| format!(" {}", distance::sentence(distance))).unwrap_or_default();
    let counted = if summary.overview.chains.is_some() { "effective draws" } else { "solutions" };
    bound(finding, draws, summary.direct().map_or(0, |direct| direct.effective), counted) + &distance
}

fn bound(finding: &Finding, draws: &str, solutions: usize, counted: &str) -> String {
    let (tv, Interval(low, high)) = (finding.test.tv(), finding.test.interval());
    let bound = format!("{tv:.2} [{low:.2}, {high:.2}] (floor {})", two_places(finding.test.floor));
    match (finding.answer, finding.need) {
        _ if tv.is_nan() => "The test needs two solutions and two SMC replicates.".to_owned(),
        (Answer::No, _) => {
            format!("A classifier tells the solutions from {draws}: their total variation is at least {bound}.")
        }
        (Answer::Yes, _) => {
            format!("This test cannot tell the solutions from {draws}: its bound on the total variation is {bound}.")
        }
        _ if solutions < LEAST_SOLUTIONS => {
            format!(
                "Against {draws} the bound on the total variation is {bound}, and a yes needs {LEAST_SOLUTIONS} {counted}, not {solutions}."
            )
        }
        (_, need) => {
            let settle = match need {
                Some(Need::More { solutions, replicates }) => {
                    format!("About {solutions} {counted} and {replicates} SMC replicates would settle it")
                }
                _ => "No sample within reach would settle it".to_owned(),
            };
            format!(
                "Against {draws} the bound on the total variation is {bound}, which contains {THRESHOLD}. {settle}."
            )
        }
    }
}

pub fn tempered_reason(summary: &Summary) -> String {
    let Some(direct) = summary.direct() else { return String::new() };
    let (finding, (nbeta, interval)) = (&direct.tempered, direct.nbeta());
    if finding.need == Some(Need::Colder) {
        let coldest = direct.by_rung.last().map_or(f64::NAN, |test| test.nbeta);
        return format!(
            "The solutions' median loss is below that of the coldest rung, nβ = {}, so the one that could match is not sampled.",
            number(coldest)
        );
    }
    let distance = summary.distances().and_then(|found| found.tempered.as_ref()).filter(|_| direct.is_at_match());
    match direct.is_at_match() {
        true if nbeta == 0.0 => format!(
            "The solutions fit worse than the prior's draws, so no nβ matches their median loss. {}",
            reason(finding, "the prior's draws", summary, None)
        ),
        true => reason(
            finding,
            &format!("draws at nβ = {} {interval}, where the median losses match", number(nbeta)),
            summary,
            distance,
        ),
        false => reason(finding, &format!("draws at nβ = {}", number(nbeta)), summary, None),
    }
}

/// The command that would settle an undecided answer.
fn remedy(need: Need, advisor: &Advisor) -> Option<String> {
    let (smc, seeds) = (advisor.settings.smc, advisor.settings.sgd.seeds.len());
    match need {
        Need::Colder => advisor.colder(),
        Need::More { solutions, replicates } => {
            let more_replicates = (replicates > smc.replicates).then(|| ("smc.replicates", replicates.to_string()));
            // Some seeds may diverge, as some have.
            let more_seeds = (solutions > advisor.solutions)
                .then(|| advisor.adding_seeds((solutions * seeds).div_ceil(advisor.solutions)))
                .flatten();
            let changes: Vec<_> = more_seeds
                .into_iter()
                .chain(more_replicates.filter(|_| advisor.room * smc.replicates as f64 > replicates as f64))
                .collect();
            advisor.with(&changes).filter(|_| !changes.is_empty())
        }
        Need::SoundReference => advisor.sounder(),
        Need::Nothing => None,
    }
}

pub fn name(feature: Feature) -> String {
    match feature {
        Feature::Loss => "loss".to_owned(),
        Feature::Norm(layer) => format!("norm of layer {layer}"),
        Feature::DeadUnits(layer) => format!("dead units in layer {layer}"),
        Feature::Balance(layer) => format!("balance of layer {layer}"),
    }
}

/// The features that part the solutions best from the nearest candidate, unless the test found no difference.
fn differences(direct: &Direct) -> Option<String> {
    let telling = direct.contrasts.features.iter().take(NAMED).filter(|contrast| contrast.separation() > THRESHOLD);
    let told = |contrast: &Contrast| {
        format!(
            "{} ({} against {})",
            name(contrast.feature),
            number(contrast.sgd.median),
            number(contrast.tempered.unwrap_or(contrast.smc).median)
        )
    };
    let (told, whose) = (
        telling.map(told).collect::<Vec<_>>(),
        match direct.matched {
            Some(matched) if matched.nbeta == 0.0 => "prior's draws",
            Some(_) => "matched draws",
            None => "posterior's draws",
        },
    );
    (direct.tempered.answer != Answer::Yes && direct.tempered.need != Some(Need::SoundReference) && !told.is_empty())
        .then(|| format!("In medians, the solutions differ most from the {whose} in {}.", told.join(", ")))
}

/// How they differ.
pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(comparison) = summary.comparison() else { return Section::default() };
    let note = comparison.balance.is_empty().then_some(NO_BALANCE);
    let balance = || {
        Some(note.map_or_else(
            || Element::Table(balance(&comparison.balance, comparison.is_scaled)),
            |note| Element::Text(note.to_owned()),
        ))
    };
    let (mut page, mut tables) = (Vec::new(), Vec::new());
    if let Some(direct) = &comparison.direct {
        let shown: Vec<_> = direct.contrasts.features.iter().zip(&direct.contrasts.histograms).collect();
        let (loss, others): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|(contrast, _)| contrast.feature == Feature::Loss);
        page.extend(differences(direct).map(Element::Text));
        page.extend(loss.iter().map(|(_, histogram)| Figure(figures::losses(histogram, direct))));
        let others: Vec<_> =
            others.into_iter().take(NAMED).map(|(contrast, histogram)| (name(contrast.feature), histogram)).collect();
        page.extend([Figure(figures::differences(&others, direct)), Element::Table(features(direct))]);
        tables.extend([Element::Table(by_rung(direct)), Element::Table(features(direct))]);
    }
    page.extend(balance().into_iter().chain(comparison.direct.iter().map(|direct| Element::Table(by_rung(direct)))));
    page.splice(..0, (!page.is_empty()).then(|| heading("How SGD and the posterior differ")));
    Section { page, tables: tables.into_iter().chain(balance()).collect(), ..Section::default() }
}

fn by_rung(direct: &Direct) -> Table {
    let row = |test: &TwoSample| {
        let bounds = Aspect::BOTH
            .iter()
            .zip(test.bounds)
            .map(|(space, bound)| field(name_of(space), name_of(space), Estimate(bound.tv(), bound.interval())));
        [field("nbeta", "nβ", Number(test.nbeta))]
            .into_iter()
            .chain(bounds)
            .chain([field("floor", "floor", Number(test.floor))])
            .collect()
    };
    let caption = "The lower bound on the total variation between the solutions and each tempered posterior, in two spaces. The floor is the bound between halves of that posterior.";
    Table::new(caption, direct.by_rung.iter().map(row)).saved_as("two_sample")
}

fn features(direct: &Direct) -> Table {
    let row = |contrast: &Contrast| {
        let unknown = Spread { median: f64::NAN, range: [f64::NAN; 2], separation: f64::NAN };
        let spread = |spread: Spread| Estimate(spread.median, Interval(spread.range[0], spread.range[1]));
        vec![
            field("feature", "feature", Text(name(contrast.feature))),
            field("sgd", "SGD", spread(contrast.sgd)),
            field("smc", "posterior", spread(contrast.smc)),
            field("smc_separation", "KS", Number(contrast.smc.separation)),
            field("tempered", "at the matched nβ", spread(contrast.tempered.unwrap_or(unknown))),
            field("tempered_separation", "KS", Number(contrast.tempered.unwrap_or(unknown).separation)),
        ]
    };
    let caption = "Each feature's median and middle 90%. KS is its Kolmogorov–Smirnov distance from SGD's: 0 if alike, and 1 with no overlap.";
    Table::new(caption, direct.contrasts.features.iter().map(row)).saved_as("differences")
}

fn balance(layers: &[Balance], is_scaled: bool) -> Table {
    let row = |layer: &Balance| {
        vec![
            field("layer", "hidden layer", Count(layer.layer)),
            field("exact", "exact", Number(layer.exact)),
            field("smc", "posterior (smc)", Estimate(layer.smc, layer.smc_interval)),
            field("sgd", "SGD", Estimate(layer.sgd, layer.sgd_interval)),
        ]
    };
    let caption = "Balance: a unit's squared incoming norm less its squared outgoing norm, as a mean. Every tempered posterior has the exact value, which is proportional to σ². So it checks SMC, and a wrong sign under SGD rules out every σ and β.";
    let scaled = "Scaled balance: with each parameter over its σ, a unit's squared incoming norm less its squared outgoing norm, as a mean. Every tempered posterior has the exact value, so it checks SMC.";
    let (caption, file) = if is_scaled { (scaled, "scaled_balance") } else { (caption, "balance") };
    Table::new(caption, layers.iter().map(row)).saved_as(file)
}
