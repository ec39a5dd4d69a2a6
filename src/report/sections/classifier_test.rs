//! The results of the classifier two-sample test, against the posterior and against the tempered posteriors.

use moonbayes_core::advice::Advice;
use moonbayes_core::stats::{Estimate, Interval};
use moonbayes_core::two_sample::{Answer, MIN_EFFECTIVE_DRAWS, THRESHOLD};
use moonbayes_paper::analysis::classifier_test::{ClassifierTest, Need, TestResult};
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
pub fn untested_reason(is_withheld: bool) -> &'static str {
    if is_withheld {
        "The posterior failed its checks or did not fit the budget, so there is nothing to test against."
    } else {
        "There is nothing to test without both solutions and the SMC posterior."
    }
}

/// Why a test gave its answer.
pub struct Explanation {
    pub reason: String,
    /// The command that would settle an undecided answer.
    pub next: Option<Advice>,
}

/// Explains the result against the posterior, and then the result against the tempered posteriors.
pub fn reasons_and_advice(
    classifier_test: &ClassifierTest,
    distances: Option<&Distances>,
    overview: &Overview,
    advisor: &Advisor,
) -> [Explanation; 2] {
    let posterior = reason(
        &classifier_test.posterior,
        "the posterior's draws",
        classifier_test,
        overview,
        distances.map(|found| &found.posterior),
    );
    [
        (posterior, &classifier_test.posterior),
        (tempered(classifier_test, distances, overview), &classifier_test.tempered),
    ]
    .map(|(reason, result)| Explanation { reason, next: result.need.and_then(|need| advisor.remedy(need)) })
}

/// The two questions with their answers, which need nothing of a run but these.
pub fn answer_elements(answers: &Answers, overview: &Overview, advisor: &Advisor) -> Vec<Element> {
    let Some(classifier_test) = &answers.classifier_test else { return Vec::new() };
    let reasons = reasons_and_advice(classifier_test, answers.distances.as_ref(), overview, advisor);
    let elements = QUESTIONS.iter().zip([&classifier_test.posterior, &classifier_test.tempered]).zip(reasons);
    elements
        .map(|((question, result), Explanation { reason, .. })| {
            Element::Answer(format!("{question} {}.", capital(result.answer)), reason)
        })
        .collect()
}

/// The first screen.
pub fn answers(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(classifier_test) = summary.classifier_test() else {
        if summary.overview.sgd.is_none() || !summary.scoreboard.is_empty() {
            return Section::default();
        }
        let elements = || {
            vec![Element::Answer(
                "Do SGD's solutions follow the posterior, or a tempered one? Undecided.".to_owned(),
                untested_reason(summary.is_withheld()).to_owned(),
            )]
        };
        return Section { page: elements(), lead: elements(), ..Section::default() };
    };
    let reasons_and_advice = reasons_and_advice(classifier_test, summary.distances(), &summary.overview, advisor);
    let elements =
        || summary.answers().into_iter().flat_map(|answers| answer_elements(answers, &summary.overview, advisor));
    let mut next: Vec<Advice> = reasons_and_advice.iter().filter_map(|explanation| explanation.next.clone()).collect();
    next.dedup();
    let advised = if summary.has_failed_checks() { &[] } else { &next[..] };
    let settle =
        advised.iter().map(|command| Element::Text(format!("To settle it, run `{command}` in the run's folder.")));
    Section { page: elements().chain(settle).collect(), lead: elements().collect(), next, ..Section::default() }
}

fn capital(answer: Answer) -> &'static str {
    match answer {
        Answer::Yes => "Yes",
        Answer::No => "No",
        Answer::Undecided => "Undecided",
    }
}

/// The distance is left out where the reference cannot be trusted.
fn reason(
    result: &TestResult,
    draws: &str,
    classifier_test: &ClassifierTest,
    overview: &Overview,
    distance: Option<&Distance>,
) -> String {
    if result.need == Some(Need::PassingChecks) {
        return "The posterior's draws failed their checks at the temperature that this answer needs.".to_owned();
    }
    let counted = if overview.chains.is_some() { "effective draws" } else { "solutions" };
    let distance = distance.map(|distance| format!(" {}", distance::sentence(distance))).unwrap_or_default();
    classifier_sentence(result, draws, classifier_test.effective, counted) + &distance
}

/// What the classifier found.
fn classifier_sentence(result: &TestResult, draws: &str, solutions: usize, counted: &str) -> String {
    let Estimate { value: tv, interval: Interval(low, high), .. } = result.test.total_variation();
    let floor = two_places(result.test.floor);
    // A total variation cannot exceed 1, so a bound that rounds to 1.00 is not worded as "at least".
    let is_complete = format!("{tv:.2}") == "1.00";
    let interval = format!("{low:.2} to {high:.2}; the sampling floor is {floor}");
    let complete_details = format!("(total variation {tv:.2}, 95% interval {interval})");
    let score = if is_complete {
        format!("complete separation {complete_details}")
    } else {
        format!("a total variation of at least {tv:.2} (95% interval {interval})")
    };
    match (result.answer, result.need) {
        _ if tv.is_nan() => "The test needs two solutions and two SMC replicates.".to_owned(),
        (Answer::No, _) if is_complete => {
            format!("A classifier separates them completely from {draws} {complete_details}.")
        }
        (Answer::No, _) => format!("A classifier tells them from {draws}, with {score}."),
        (Answer::Yes, _) => format!("A classifier cannot tell them from {draws}: it shows only {score}."),
        _ if solutions < MIN_EFFECTIVE_DRAWS => {
            format!(
                "Against {draws} a classifier shows {score}, and a yes needs {MIN_EFFECTIVE_DRAWS} {counted}, not {solutions}."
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
    match summary.classifier_test() {
        Some(classifier_test) => tempered(classifier_test, summary.distances(), &summary.overview),
        None if summary.is_withheld() => untested_reason(true).to_owned(),
        None => String::new(),
    }
}

fn tempered(classifier_test: &ClassifierTest, distances: Option<&Distances>, overview: &Overview) -> String {
    let result = &classifier_test.tempered;
    let nbeta = classifier_test.nbeta();
    if result.need == Some(Need::Ladder) {
        return "The tempered posteriors have not been sampled.".to_owned();
    }
    if result.need == Some(Need::Colder) {
        let coldest = classifier_test.by_rung.last().map_or(f64::NAN, |test| test.nbeta);
        return format!(
            "Their median loss is below that of the coldest posterior that was sampled (sample size nβ = {}), so the one that could match is missing.",
            number(coldest)
        );
    }
    let distance = distances.and_then(|found| found.tempered.as_ref());
    if classifier_test.deciding_match().is_none() {
        reason(
            result,
            &format!("the tempered posterior at the sample size nβ = {nbeta}"),
            classifier_test,
            overview,
            None,
        )
    } else if nbeta.value == 0.0 {
        format!(
            "The solutions fit worse than the prior's draws, so no nβ matches their median loss. {}",
            reason(result, "the prior's draws", classifier_test, overview, None)
        )
    } else {
        reason(
            result,
            &format!("the tempered posterior with the same median loss (sample size nβ = {nbeta})"),
            classifier_test,
            overview,
            distance,
        )
    }
}

/// The command that would settle the second answer or, if there is none, fix the posterior.
pub fn next_for_a_cell(summary: &Summary, advisor: &Advisor) -> Option<Advice> {
    let needs_checks = || summary.is_withheld().then_some(Need::PassingChecks);
    advisor
        .remedy(summary.classifier_test().map_or_else(needs_checks, |classifier_test| classifier_test.tempered.need)?)
}
