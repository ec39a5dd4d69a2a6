//! The two answers, and how the solutions differ from the posterior's draws.

use serde_json::{Value, json};

use super::{Section, keys};
use crate::questions::balance::Balance;
use crate::questions::direct::contrast::{Contrast, Feature, Spread};
use crate::questions::direct::{Answer, Direct, Finding, LEAST_SOLUTIONS, Need, THRESHOLD, TwoSample};
use crate::questions::spaces::Aspect;
use crate::report::Element::{self, Figure};
use crate::report::advice::{Advisor, MORE};
use crate::report::figures::direct as figures;
use crate::report::table::Cell::{Count, Estimate, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Account, heading};
use crate::stats::Interval;
use crate::text::{name_of, number};

/// So many features are named and drawn.
const NAMED: usize = 3;
const QUESTIONS: [&str; 2] = ["Is it the posterior?", "Is it some tempered posterior?"];

/// The first screen.
pub fn answers(account: &Account, advisor: &Advisor) -> Section {
    let Some(findings) = &account.findings else {
        return Section { keys: keys(json!({ "answers": null, "two_sample": [] })), ..Section::default() };
    };
    let Some(direct) = &findings.analysis.direct else {
        let reason = "There is nothing to test without both solutions and the SMC posterior.";
        let undecided = json!({ "answer": Answer::Undecided, "nbeta": null, "nbeta_interval": null, "tv": null, "tv_interval": null, "reason": reason });
        let said = || vec![Element::Answer(format!("{} Undecided.", QUESTIONS.join(" ")), reason.to_owned())];
        let keys = keys(json!({ "answers": { "posterior": undecided, "tempered": undecided }, "two_sample": [] }));
        return Section { keys, page: said(), lead: said(), ..Section::default() };
    };
    let (n, solutions) = (account.overview.n, account.solutions());
    let both = [&direct.posterior, &direct.tempered];
    let reasons = [
        reason(&direct.posterior, &format!("the posterior's draws (nβ = n = {n})"), solutions),
        tempered(direct, solutions),
    ];
    let said = || {
        (0..2)
            .map(|i| Element::Answer(format!("{} {}.", QUESTIONS[i], capital(both[i].answer)), reasons[i].clone()))
            .collect::<Vec<_>>()
    };
    let remedies = both.map(|finding| remedy(finding.need?, advisor, n));
    let [posterior, mut tempered] = [0, 1].map(|i| {
        let (Finding { answer, trial, .. }, next) = (both[i], &remedies[i]);
        json!({ "answer": answer, "tv": trial.tv(), "tv_interval": trial.interval(), "reason": reasons[i], "next": next })
    });
    let mut next: Vec<String> = remedies.into_iter().flatten().collect();
    next.dedup();
    let settle =
        next.iter().map(|command| Element::Text(format!("To settle it, run `{command}` in the run's folder.")));
    let (nbeta, interval) = direct.nbeta();
    (tempered["nbeta"], tempered["nbeta_interval"]) = (json!(nbeta), json!(interval));
    let rows = direct.trials.iter().flat_map(|trial| {
        let row = |(space, bound): (Aspect, &_)| row(space, bound, trial);
        Aspect::BOTH.into_iter().zip(&trial.bounds).map(row).collect::<Vec<_>>()
    });
    Section {
        keys: keys(
            json!({ "answers": { "posterior": posterior, "tempered": tempered }, "two_sample": rows.collect::<Value>() }),
        ),
        page: said().into_iter().chain(settle).collect(),
        lead: said(),
        next,
        ..Section::default()
    }
}

/// The end of the first screen.
pub fn picture(account: &Account, _: &Advisor) -> Section {
    let direct = account.findings.as_ref().and_then(|findings| findings.analysis.direct.as_ref());
    let page =
        [Element::Contents].into_iter().chain(direct.map(|direct| Figure(figures::bound(direct, account.overview.n))));
    Section {
        page: page.collect(),
        lead: direct.and_then(differences).map(Element::Text).into_iter().collect(),
        ..Section::default()
    }
}

fn row(space: Aspect, bound: &crate::questions::direct::Bound, trial: &TwoSample) -> Value {
    json!({ "space": space, "nbeta": trial.nbeta, "tv": bound.tv(), "tv_interval": bound.interval(), "floor": trial.floor })
}

fn capital(answer: Answer) -> &'static str {
    match answer {
        Answer::Yes => "Yes",
        Answer::No => "No",
        Answer::Undecided => "Undecided",
    }
}

fn reason(finding: &Finding, draws: &str, solutions: usize) -> String {
    let (tv, Interval(low, high)) = (finding.trial.tv(), finding.trial.interval());
    let bound = format!("{tv:.2} [{low:.2}, {high:.2}]");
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
                "Against {draws} the bound on the total variation is {bound}, and a yes needs {LEAST_SOLUTIONS} solutions, not {solutions}."
            )
        }
        (_, need) => {
            let settle = match need {
                Some(Need::More { solutions, replicates }) => {
                    format!("About {solutions} solutions and {replicates} SMC replicates would settle it")
                }
                _ => "No sample within reach would settle it".to_owned(),
            };
            format!(
                "Against {draws} the bound on the total variation is {bound}, which contains {THRESHOLD}. {settle}."
            )
        }
    }
}

pub fn tempered(direct: &Direct, solutions: usize) -> String {
    let (finding, (nbeta, interval)) = (&direct.tempered, direct.nbeta());
    if finding.need == Some(Need::Colder) {
        let coldest = direct.trials.last().map_or(f64::NAN, |trial| trial.nbeta);
        return format!(
            "The solutions' median loss is below that of the coldest rung, nβ = {}, so the one that could match is not sampled.",
            number(coldest)
        );
    }
    let draws = match direct.is_at_match() {
        true => format!("draws at nβ = {} {interval}, where the median losses match", number(nbeta)),
        false => format!("draws at nβ = {}", number(nbeta)),
    };
    reason(finding, &draws, solutions)
}

/// The command that would settle an undecided answer.
fn remedy(need: Need, advisor: &Advisor, n: usize) -> Option<String> {
    let (smc, seeds) = (advisor.settings.smc, advisor.settings.sgd.seeds.len());
    match need {
        Need::Colder => advisor
            .with(&[("smc.coldest", (MORE as f64 * smc.coldest.unwrap_or(n as f64)).to_string())])
            .filter(|_| advisor.room > 2.0),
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
        if direct.matched.is_some() { "matched draws" } else { "posterior's draws" },
    );
    (direct.tempered.answer != Answer::Yes && !told.is_empty())
        .then(|| format!("In medians, the solutions differ most from the {whose} in {}.", told.join(", ")))
}

/// How they differ.
pub fn section(account: &Account, _: &Advisor) -> Section {
    let Some(analysis) = account.findings.as_ref().map(|findings| &findings.analysis) else {
        return Section { keys: keys(json!({ "differences": [], "balance": [] })), ..Section::default() };
    };
    let note = analysis
        .balance
        .is_empty()
        .then_some("The balance identity is for ReLU only, since no other unit can be rescaled.");
    let balance =
        || Some(note.map_or_else(|| Element::Table(balance(&analysis.balance)), |note| Element::Text(note.to_owned())));
    let (mut page, mut tables) = (Vec::new(), Vec::new());
    if let Some(direct) = &analysis.direct {
        let shown: Vec<_> = direct.contrasts.features.iter().zip(&direct.contrasts.histograms).collect();
        let (loss, others): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|(contrast, _)| contrast.feature == Feature::Loss);
        page.extend(differences(direct).map(Element::Text));
        page.extend(loss.iter().map(|(_, histogram)| Figure(figures::losses(histogram, direct))));
        let others: Vec<_> =
            others.into_iter().take(NAMED).map(|(contrast, histogram)| (name(contrast.feature), histogram)).collect();
        page.extend([Figure(figures::differences(&others, direct)), Element::Table(features(direct))]);
        tables.extend([Element::Table(trials(direct)), Element::Table(features(direct))]);
    }
    page.extend(balance().into_iter().chain(analysis.direct.iter().map(|direct| Element::Table(trials(direct)))));
    page.splice(..0, (!page.is_empty()).then(|| heading("How SGD and the posterior differ")));
    let differences = analysis.direct.as_ref().map_or(&[][..], |direct| &direct.contrasts.features);
    Section {
        keys: keys(
            json!({ "differences": differences.iter().map(contrast).collect::<Value>(), "balance": analysis.balance, "balance_note": note }),
        ),
        page,
        tables: tables.into_iter().chain(balance()).collect(),
        ..Section::default()
    }
}

fn contrast(contrast: &Contrast) -> Value {
    let mut all = keys(match contrast.feature {
        Feature::Loss => json!({ "feature": "loss" }),
        Feature::Norm(layer) => json!({ "feature": "norm", "layer": layer }),
        Feature::DeadUnits(layer) => json!({ "feature": "dead_units", "layer": layer }),
        Feature::Balance(layer) => json!({ "feature": "balance", "layer": layer }),
    });
    all.extend(keys(json!({ "sgd": contrast.sgd, "smc": contrast.smc, "tempered": contrast.tempered })));
    all.into_iter().collect()
}

fn trials(direct: &Direct) -> Table {
    let row = |trial: &TwoSample| {
        let bounds = Aspect::BOTH
            .iter()
            .zip(trial.bounds)
            .map(|(space, bound)| field(name_of(space), name_of(space), Estimate(bound.tv(), bound.interval())));
        [field("nbeta", "nβ", Number(trial.nbeta))]
            .into_iter()
            .chain(bounds)
            .chain([field("floor", "floor", Number(trial.floor))])
            .collect()
    };
    let caption = "The lower bound on the total variation between the solutions and each tempered posterior, in two spaces. The floor is the bound between halves of that posterior.";
    Table::new(caption, direct.trials.iter().map(row)).saved_as("two_sample")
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

fn balance(layers: &[Balance]) -> Table {
    let row = |layer: &Balance| {
        vec![
            field("layer", "hidden layer", Count(layer.layer)),
            field("exact", "exact", Number(layer.exact)),
            field("smc", "posterior (smc)", Estimate(layer.smc, layer.smc_interval)),
            field("sgd", "SGD", Estimate(layer.sgd, layer.sgd_interval)),
        ]
    };
    let caption = "Balance: a ReLU unit's squared incoming norm less its squared outgoing norm, as a mean. Every tempered posterior has the exact value, which is proportional to σ². So it checks SMC, and a wrong sign under SGD rules out every σ and β.";
    Table::new(caption, layers.iter().map(row)).saved_as("balance")
}
