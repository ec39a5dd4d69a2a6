//! The audit of the paper's comparison: seven points, each with one sentence derived from its numbers.

use serde_json::json;

use super::{Section, keys, tables};
use crate::questions::clusters::chains::Mixing;
use crate::questions::clusters::robustness::Separation;
use crate::questions::paper::Paper;
use crate::questions::paper::assessment::NoiseFloor;
use crate::questions::paper::audit::{Overlap, Variant};
use crate::questions::paper::holdout::{Holdout, Rival};
use crate::questions::paper::verdict::{LEAST_ARI, LEAST_COVERAGE, LEAST_EFFECTIVE_SIZE};
use crate::report::Element::{self, Figure, List, Table, Text};
use crate::report::advice::Advisor;
use crate::report::figures::audit as figures;
use crate::report::{Account, doubts, subheading};
use crate::stats::distance::total_variation;
use crate::stats::{extent, logs};
use crate::tempering::Candidate;
use crate::text::{name_of, number, percent};

struct AuditPoint {
    key: &'static str,
    question: &'static str,
    sentence: String,
    shown: Vec<Element>,
}

/// `needs` says what is lacking if there are no numbers.
fn point<T>(
    [key, question, needs]: [&'static str; 3],
    numbers: Option<&T>,
    said: impl FnOnce(&T) -> (String, Vec<Element>),
) -> AuditPoint {
    let (sentence, shown) = numbers.map_or((format!("Not known without {needs}."), Vec::new()), said);
    AuditPoint { key, question, sentence, shown }
}

fn points(paper: &Paper, solutions: usize) -> [AuditPoint; 7] {
    const SMC: &str = "the `smc` posterior";
    let (audit, k) = (&paper.audit, paper.clusters.len());
    let halves = if paper.masses.smc.is_some() { "enough seeds for every cluster to be in both halves" } else { SMC };
    [
        point(["uncertainty", "How uncertain is it?", "a posterior"], audit.uncertainty.as_ref(), |floors| {
            (uncertainty(paper, &floors[0]), vec![Figure(figures::uncertainty(paper, floors))])
        }),
        point(["xi_identified", "Is ξ identified (Fig. 3)?", ""], Some(paper), |paper| {
            (identification(paper), Vec::new())
        }),
        point(["holdout", "Does ξ earn its place?", halves], audit.holdout.as_ref(), |holdout| {
            (merit(holdout), vec![Figure(figures::holdout(holdout))])
        }),
        point(
            ["sgld_starts", "Does SGLD only repeat its starts?", "the `sgld` posterior"],
            audit.sgld_starts.as_ref(),
            |mixing| (starts(paper, mixing), vec![Figure(figures::starts(paper, mixing))]),
        ),
        point(["clusters", "Do the clusters exist?", "more distinct solutions"], audit.clusters.as_ref(), |by_k| {
            (existence(by_k, k), vec![Figure(figures::separation(by_k))])
        }),
        point(["coverage", "Is the posterior where the solutions are?", SMC], audit.coverage.as_ref(), |found| {
            (overlap(found, solutions), vec![Figure(figures::coverage(paper, found, solutions))])
        }),
        point(
            ["choices", "Does the answer survive other choices?", "the `smc` posterior and a defined D_ξ"],
            audit.choices.as_ref(),
            |variants| (choices(variants), vec![Figure(figures::choices(variants)), Table(tables::choices(variants))]),
        ),
    ]
}

pub fn section(account: &Account, advisor: &Advisor) -> Section {
    let Some((grouped, paper)) = account.findings.as_ref().and_then(|findings| findings.clustered()) else {
        return Section { keys: keys(json!({ "audit": null })), ..Section::default() };
    };
    let (mut audit, mut sentences, mut page) =
        (json!(paper.audit), Vec::new(), vec![subheading("The audit of the paper's test")]);
    for (index, AuditPoint { key, question, sentence, shown }) in (1..).zip(points(paper, grouped.labels.len())) {
        audit[key] = json!({ "sentence": sentence, "numbers": audit[key].take() });
        sentences.push(format!("{index}. {question} {sentence}"));
        page.extend(sentences.last().cloned().map(Text).into_iter().chain(shown));
    }
    let reason = |reason| {
        let words = doubts::of_reason(reason);
        json!({ "code": words.code, "finding": words.finding, "advice": words.advice(doubts::remedy_of_reason(reason, advisor)) })
    };
    let (verdict, untempered) = (&paper.audit.verdict, &paper.audit.verdict.untempered);
    audit["verdict"]["reasons"] = verdict.reasons.iter().map(reason).collect();
    audit["verdict"]["untempered"]["reasons"] = untempered.reasons.iter().map(reason).collect();
    let choices = paper.audit.choices.iter().map(|variants| Table(tables::choices(variants)));
    let tables = choices.chain([subheading("Audit"), List(sentences)]).collect();
    Section { keys: keys(json!({ "audit": audit })), page, tables, ..Section::default() }
}

/// For the headline posterior.
fn uncertainty(paper: &Paper, floor: &NoiseFloor) -> String {
    let [untempered, tempered] = [Candidate::Sgd, paper.audit.verdict.rule.into()].map(|candidate| {
        paper.headline(candidate).map(|row| format!("{} {}", number(row.kl), row.kl_interval)).unwrap_or_default()
    });
    format!(
        "KL from `{}` is {untempered} untempered and {tempered} tempered, where sampling noise alone would give up to {}.",
        name_of(floor.posterior),
        number(floor.high)
    )
}

pub fn identification(paper: &Paper) -> String {
    let (xi, point) = (&paper.xi, &paper.audit.xi_identified);
    if xi.defined().0 == xi.defined().1 {
        "ξ cannot be fitted, since some cluster has no positive α; only ξ = 1 applies.".to_owned()
    } else if point.identified {
        format!("ξ = {} {} is identified to within a factor of {}.", number(xi.best), xi.interval, number(point.span))
    } else {
        doubts::unidentified(xi.best, xi.interval, point.at_edge, paper.clusters.len())
    }
}

pub fn merit(holdout: &Holdout) -> String {
    let [fitted, control] = [Rival::Fitted, Rival::Reweighted].map(|rival| number(holdout.kl(rival)));
    format!(
        "On held-out seeds tempering {} the control: KL {fitted} against {control}, a gain of {} {}. Untempered SGD has {}.",
        if holdout.beats_control { "beats" } else { "does not beat" },
        number(holdout.gain),
        holdout.gain_interval,
        number(holdout.untempered_kl)
    )
}

fn starts(paper: &Paper, mixing: &Mixing) -> String {
    let both = paper.masses.sgld.as_ref().zip(paper.masses.smc.as_ref());
    let from_smc = both.map(|(sgld, smc)| total_variation(&logs(sgld), &logs(smc)));
    format!(
        "{}: {} of its chains ever change cluster, and in total variation its masses are {} from the starts' shares{}.",
        match () {
            () if mixing.converged => "SGLD has converged",
            () if mixing.tv_from_starts < 0.1 => "SGLD mostly repeats its starts",
            () => "SGLD has left its starts but not converged",
        },
        percent(mixing.changed_cluster),
        number(mixing.tv_from_starts),
        from_smc.map(|tv| format!(" and {} from `smc`", number(tv))).unwrap_or_default()
    )
}

fn existence(by_k: &[Separation], k: usize) -> String {
    let stable: Vec<String> =
        by_k.iter().filter(|row| row.split_half_ari >= LEAST_ARI).map(|row| row.k.to_string()).collect();
    let sentence = |own: &Separation| {
        format!(
            "The {k} clusters {} between halves of the seeds (ARI {}, silhouette {}); {}.",
            if own.split_half_ari >= LEAST_ARI { "repeat" } else { "do not repeat" },
            number(own.split_half_ari),
            number(own.silhouette),
            if stable.is_empty() {
                "no k is stable".to_owned()
            } else {
                format!("ARI reaches {LEAST_ARI} for k = {}", stable.join(", "))
            }
        )
    };
    by_k.iter().find(|row| row.k == k).map(sentence).unwrap_or_default()
}

fn overlap(overlap: &Overlap, solutions: usize) -> String {
    format!(
        "The posterior is {}where the solutions are: {} of its draws lie among them, and the `density` weights are worth {}{} of the {solutions} solutions.",
        if overlap.coverage < LEAST_COVERAGE { "not " } else { "" },
        percent(overlap.coverage),
        if overlap.effective_size < LEAST_EFFECTIVE_SIZE { "only " } else { "" },
        number(overlap.effective_size)
    )
}

fn choices(variants: &[Variant]) -> String {
    let (least, most) = extent(variants.iter().map(|variant| variant.tempered.kl)).unwrap_or_default();
    let count = |holds: fn(&Variant) -> bool| variants.iter().filter(|variant| holds(variant)).count();
    format!(
        "Over {} choices of space and k, tempering lowers KL in {} and raises it in {}, and tempered KL runs from {} to {}.",
        variants.len(),
        count(|variant| variant.tempered.kl < variant.untempered.kl),
        count(|variant| variant.tempered.kl > variant.untempered.kl),
        number(least),
        number(most)
    )
}
