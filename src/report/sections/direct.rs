//! The two answers.

use moonbayes_core::advice::Advice;
use moonbayes_core::stats::{Estimate, Interval};
use moonbayes_core::two_sample::{Answer, LEAST_SOLUTIONS, THRESHOLD};
use moonbayes_paper::analysis::direct::{Direct, Finding, Need};
use moonbayes_paper::analysis::distance::{Distance, Distances};
use moonbayes_paper::analysis::results::Answers;

use super::{Section, distance};
use crate::report::Element;
use crate::report::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
use crate::text::{number, two_places};

const QUESTIONS: [&str; 2] = ["Do SGD's solutions follow the posterior?", "Do they follow a tempered posterior?"];

/// Why there is no test.
pub fn untested(is_withheld: bool) -> &'static str {
    if is_withheld {
        "The posterior failed its checks or did not fit the budget, so there is nothing to test against."
    } else {
        "There is nothing to test without both solutions and the SMC posterior."
    }
}

/// For each of the two answers, its reason and the command that would settle it.
pub fn explained(
    direct: &Direct,
    distances: Option<&Distances>,
    overview: &Overview,
    advisor: &Advisor,
) -> [(String, Option<Advice>); 2] {
    let posterior =
        reason(&direct.posterior, "the posterior's draws", direct, overview, distances.map(|found| &found.posterior));
    [(posterior, &direct.posterior), (tempered(direct, distances, overview), &direct.tempered)]
        .map(|(reason, finding)| (reason, finding.need.and_then(|need| advisor.remedy(need))))
}

/// The two questions with their answers, which need nothing of a run but these.
pub fn both(answers: &Answers, overview: &Overview, advisor: &Advisor) -> Vec<Element> {
    let Some(direct) = &answers.direct else { return Vec::new() };
    let reasons = explained(direct, answers.distances.as_ref(), overview, advisor);
    let said = QUESTIONS.iter().zip([&direct.posterior, &direct.tempered]).zip(reasons);
    said.map(|((question, finding), (reason, _))| {
        Element::Answer(format!("{question} {}.", capital(finding.answer)), reason)
    })
    .collect()
}

/// The first screen.
pub fn answers(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(direct) = summary.direct() else {
        if summary.overview.sgd.is_none() || !summary.scoreboard.is_empty() {
            return Section::default();
        }
        let said = || {
            vec![Element::Answer(
                "Do SGD's solutions follow the posterior, or a tempered one? Undecided.".to_owned(),
                untested(summary.is_withheld()).to_owned(),
            )]
        };
        return Section { page: said(), lead: said(), ..Section::default() };
    };
    let explained = explained(direct, summary.distances(), &summary.overview, advisor);
    let said = || summary.answers().into_iter().flat_map(|answers| both(answers, &summary.overview, advisor));
    let mut next: Vec<Advice> = explained.iter().filter_map(|(_, command)| command.clone()).collect();
    next.dedup();
    let settle = next
        .iter()
        .filter(|_| !summary.has_failed_checks())
        .map(|command| Element::Text(format!("To settle it, run `{command}` in the run's folder.")));
    Section { page: said().chain(settle).collect(), lead: said().collect(), next, ..Section::default() }
}

fn capital(answer: Answer) -> &'static str {
    match answer {
        Answer::Yes => "Yes",
        Answer::No => "No",
        Answer::Undecided => "Undecided",
    }
}

/// The distance is left out where the reference cannot be trusted.
fn reason(finding: &Finding, draws: &str, direct: &Direct, overview: &Overview, distance: Option<&Distance>) -> String {
    if finding.need == Some(Need::SoundReference) {
        return "The posterior's draws failed their checks at the temperature that this answer needs.".to_owned();
    }
    let counted = if overview.chains.is_some() { "effective draws" } else { "solutions" };
    let distance = distance.map(|distance| format!(" {}", distance::sentence(distance))).unwrap_or_default();
    classified(finding, draws, direct.effective, counted) + &distance
}

/// What the classifier found.
fn classified(finding: &Finding, draws: &str, solutions: usize, counted: &str) -> String {
    let Estimate { value: tv, interval: Interval(low, high), .. } = finding.test.total_variation();
    let exact = two_places(finding.test.floor);
    let score = format!(
        "a total variation of at least {tv:.2} (95% interval {low:.2} to {high:.2}; exact draws score {exact})"
    );
    match (finding.answer, finding.need) {
        _ if tv.is_nan() => "The test needs two solutions and two SMC replicates.".to_owned(),
        (Answer::No, _) => format!("A classifier tells them from {draws}, with {score}."),
        (Answer::Yes, _) => format!("A classifier cannot tell them from {draws}: it shows only {score}."),
        _ if solutions < LEAST_SOLUTIONS => {
            format!(
                "Against {draws} a classifier shows {score}, and a yes needs {LEAST_SOLUTIONS} {counted}, not {solutions}."
            )
        }
        (_, Some(Need::Mixing)) => {
            format!("Against {draws} a classifier shows only {score}, but a yes needs chains that have mixed.")
        }
        (_, need) => {
            let settle = match need {
                Some(Need::More { solutions, replicates }) => {
                    format!("about {solutions} {counted} and {replicates} SMC replicates would settle it")
                }
                _ => "no sample within reach would settle it".to_owned(),
            };
            format!("Against {draws} a classifier shows {score}, too near the threshold of {THRESHOLD}; {settle}.")
        }
    }
}

pub fn tempered_reason(summary: &Summary) -> String {
    match summary.direct() {
        Some(direct) => tempered(direct, summary.distances(), &summary.overview),
        None if summary.is_withheld() => untested(true).to_owned(),
        None => String::new(),
    }
}

fn tempered(direct: &Direct, distances: Option<&Distances>, overview: &Overview) -> String {
    let (finding, nbeta) = (&direct.tempered, direct.nbeta());
    if finding.need == Some(Need::Colder) {
        let coldest = direct.by_rung.last().map_or(f64::NAN, |test| test.nbeta);
        return format!(
            "Their median loss is below that of the coldest posterior that was sampled (sample size nβ = {}), so the one that could match is missing.",
            number(coldest)
        );
    }
    let distance = distances.and_then(|found| found.tempered.as_ref());
    match direct.deciding_match().is_some() {
        true if nbeta.value == 0.0 => format!(
            "The solutions fit worse than the prior's draws, so no nβ matches their median loss. {}",
            reason(finding, "the prior's draws", direct, overview, None)
        ),
        true => reason(
            finding,
            &format!("the tempered posterior with the same median loss (sample size nβ = {nbeta})"),
            direct,
            overview,
            distance,
        ),
        false => {
            reason(finding, &format!("the tempered posterior at the sample size nβ = {nbeta}"), direct, overview, None)
        }
    }
}

/// The command that would settle the second answer or, if there is none, fix the posterior.
pub fn next_for_a_cell(summary: &Summary, advisor: &Advisor) -> Option<Advice> {
    let unsound = || summary.is_withheld().then_some(Need::SoundReference);
    advisor.remedy(summary.direct().map_or_else(unsound, |direct| direct.tempered.need)?)
}
