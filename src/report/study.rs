//! A study's report, and its shorter form for the terminal.

use super::Block::{self, Code, Figure, List, Numbers, Table, Text, Verdict, Warnings};
use super::{Page, command, explorer, heading, tables};
use crate::analysis::summary::Summary;
use crate::analysis::{Audit, Comparison, Findings};
use crate::figures::{audit, motion, paper};
use crate::settings::Settings;
use crate::tempering::Candidate;
use crate::text::{name_of, number, percent};

const QUESTION: &str = "Does SGD sample a tempered Bayesian posterior?";

pub fn page(summary: &Summary, comparison: &Comparison, settings: &Settings, data: &str) -> Page {
    let Comparison { findings, details, .. } = comparison;
    let mut blocks = vec![Text(format!(
        "{} networks with hidden layers {:?} are sorted into {} clusters. If the claim holds, tempering SGD's share of each cluster gives the posterior's. The data: {data}.",
        details.labels.len(),
        settings.network.hidden,
        findings.clusters.len()
    ))];
    blocks.extend(verdict(findings));

    blocks.extend([heading("The paper's experiment"), Figure(paper::fig3(&findings.xi))]);
    blocks.extend(
        details.llc_histogram.iter().map(|histogram| Figure(paper::fig4a(histogram, settings.llc.localization))),
    );
    blocks.push(Figure(paper::fig4b(findings)));
    if !findings.divergences.is_empty() {
        blocks.extend([Table(tables::beside_the_paper(findings)), Table(tables::table2(findings))]);
        blocks.extend([heading("Try another ξ"), explorer::block(&details.explorer, findings)]);
    }
    blocks
        .extend([heading("The clusters"), Figure(paper::clusters(findings, &details.sketch, settings.cluster.space))]);
    blocks.push(Table(tables::clusters(findings, settings.llc.localization)));
    if let Some(ladder) = &findings.tempered_posterior {
        blocks.extend([
            heading("At what sample size is SGD Bayesian?"),
            Figure(paper::tempered_posterior(findings, ladder, summary.n)),
        ]);
    }
    blocks.push(heading("The audit"));
    for (sentence, shown) in sentences(&findings.audit).into_iter().zip(evidence(findings, details.labels.len())) {
        blocks.extend([Text(sentence)].into_iter().chain(shown));
    }
    if let Some(steady) = &findings.steady_state {
        blocks.push(heading("Diffusion and the steady state"));
        blocks.extend([Figure(motion::fig1(&findings.diffusion)), Table(tables::diffusion(findings, summary))]);
        blocks.extend(findings.inverse_d().is_finite().then(|| Figure(motion::diffusion_constant(findings))));
        blocks.extend([Text(settling(findings)), Figure(motion::steady_state(steady, details.labels.len()))]);
    }
    if !summary.warnings.is_empty() {
        blocks.extend([heading("Warnings"), Warnings(summary.warnings.clone())]);
    }
    blocks.extend([heading("To reproduce this")].into_iter().chain(reproduction(
        summary,
        settings,
        findings.diffusion.is_empty(),
    )));
    Page::new(QUESTION, blocks)
}

/// Ends with the verdict, since a terminal shows the end.
pub fn brief(summary: &Summary, findings: Option<&Findings>) -> Page {
    let mut blocks = vec![Warnings(summary.warnings.clone()), List(stages(summary))];
    if let Some(findings) = findings {
        blocks.push(Table(tables::clusters(findings, summary.llc.as_ref().map_or(f64::NAN, |llc| llc.localization))));
        blocks.extend((!findings.divergences.is_empty()).then(|| Table(tables::table2(findings))));
        if findings.steady_state.is_some() {
            blocks.extend([Table(tables::diffusion(findings, summary)), Text(settling(findings))]);
        }
        blocks.extend(findings.audit.choices.numbers.iter().map(|variants| Table(tables::choices(variants))));
        blocks.extend([heading("Audit"), List(sentences(&findings.audit).to_vec())]);
        blocks.extend(verdict(findings));
    }
    Page::new(QUESTION, blocks)
}

/// A line for each stage that has run.
fn stages(summary: &Summary) -> Vec<String> {
    let sgd = summary.sgd.iter().map(|sgd| {
        format!(
            "Solutions: {} seeds, {} diverged; mean loss {}, accuracy {}.",
            sgd.seeds,
            sgd.diverged,
            number(sgd.loss),
            percent(sgd.accuracy)
        )
    });
    let llc = summary.llc.iter().map(|llc| {
        format!(
            "LLC: mean {} {} at γ = {}, by `{}`.",
            number(llc.mean),
            llc.interval,
            llc.localization,
            name_of(llc.sampler)
        )
    });
    let sgld = summary.sgld.iter().map(|sgld| {
        let (loss, r_hat, ess) = (number(sgld.mean_loss), number(sgld.loss.r_hat), number(sgld.loss.ess_bulk));
        format!(
            "SGLD: {} chains, {} diverged; mean loss {loss}, with R-hat {r_hat} and ESS {ess}.",
            sgld.chains, sgld.diverged
        )
    });
    let smc = summary.smc.iter().map(|smc| {
        let [error, loss, loss_error] = [smc.log_evidence_se, smc.mean_loss, smc.mean_loss_se].map(number);
        format!(
            "SMC: {} replicates of {} particles; log Z {:.2} ± {error}, mean loss {loss} ± {loss_error}.",
            smc.replicates, smc.particles, smc.log_evidence
        )
    });
    sgd.chain(llc).chain(sgld).chain(smc).collect()
}

fn verdict(findings: &Findings) -> [Block; 4] {
    let Audit { verdict, holdout, xi_identified, coverage, .. } = &findings.audit;
    let kl = |candidate, what: &str| {
        let row = findings.headline(candidate)?;
        Some((
            format!("{} {}", number(row.kl), row.kl_interval),
            format!("KL from `{}` to {what}", name_of(row.posterior)),
        ))
    };
    let numbers = [
        kl(Candidate::Sgd, "untempered SGD"),
        kl(verdict.rule.into(), "tempered SGD"),
        kl(Candidate::Reweighted, "the control, which uses no diffusion theory"),
        coverage.numbers.as_ref().map(|overlap| {
            (percent(overlap.coverage), "of the posterior's draws lie among SGD's solutions".to_owned())
        }),
    ];
    [
        Verdict(format!(
            "Verdict on tempered SGD (`{}`) against the posterior (`smc`): {}.",
            name_of(verdict.rule),
            name_of(verdict.outcome)
        )),
        Numbers(numbers.into_iter().flatten().collect()),
        List(verdict.reasons.iter().map(|reason| format!("{} {}", reason.finding, reason.advice)).collect()),
        Text(format!(
            "What can be told: {} {}",
            holdout.numbers.as_ref().map_or("", |_| &holdout.sentence),
            xi_identified.sentence
        )),
    ]
}

fn sentences(audit: &Audit) -> [String; 7] {
    [
        format!("1. How uncertain is it? {}", audit.uncertainty.sentence),
        format!("2. Is ξ identified (Fig. 3)? {}", audit.xi_identified.sentence),
        format!("3. Does ξ earn its place? {}", audit.holdout.sentence),
        format!("4. Does SGLD only repeat its starts? {}", audit.sgld_starts.sentence),
        format!("5. Do the clusters exist? {}", audit.clusters.sentence),
        format!("6. Is the posterior where the solutions are? {}", audit.coverage.sentence),
        format!("7. Does the answer survive other choices? {}", audit.choices.sentence),
    ]
}

/// What is shown under each of [`sentences`].
fn evidence(findings: &Findings, solutions: usize) -> [Vec<Block>; 7] {
    let points = &findings.audit;
    [
        points.uncertainty.numbers.iter().map(|floors| Figure(audit::uncertainty(findings, floors))).collect(),
        Vec::new(),
        points.holdout.numbers.iter().map(|holdout| Figure(audit::holdout(holdout))).collect(),
        points.sgld_starts.numbers.iter().map(|mixing| Figure(audit::starts(findings, mixing))).collect(),
        points.clusters.numbers.iter().map(|by_k| Figure(audit::separation(by_k))).collect(),
        points.coverage.numbers.iter().map(|overlap| Figure(audit::coverage(findings, overlap, solutions))).collect(),
        points
            .choices
            .numbers
            .iter()
            .flat_map(|variants| [Figure(audit::choices(variants)), Table(tables::choices(variants))])
            .collect(),
    ]
}

fn settling(findings: &Findings) -> String {
    let Some(steady) = &findings.steady_state else { return String::new() };
    let masses = match steady.masses_moving {
        Some(true) => "The cluster masses are still moving",
        Some(false) => "The cluster masses have stopped moving, within chance",
        None => "Training is too short to tell whether the masses move",
    };
    let drift = match steady.drifting {
        Some(true) => format!(
            "displacement has a linear part of {} {} an epoch, so there is no steady state",
            number(steady.drift),
            steady.drift_interval
        ),
        Some(false) => "displacement shows no linear part".to_owned(),
        None => "there are too few snapshots to measure a drift".to_owned(),
    };
    format!("{masses}; {drift}.")
}

fn reproduction(summary: &Summary, settings: &Settings, imported: bool) -> Vec<Block> {
    let start = if imported { &["import", "RUN", "NETWORKS.safetensors"][..] } else { &["study", "RUN"] };
    let engine =
        summary.sgd.iter().filter(|sgd| sgd.engine.starts_with("candle")).map(|_| "--engine=candle".to_owned());
    let changes = settings.departures().into_iter().filter(|change| !(imported && change.starts_with("sgd.seeds=")));
    let words = start
        .iter()
        .map(|&word| word.to_owned())
        .chain(engine)
        .chain(changes.flat_map(|change| ["--set".to_owned(), change]));
    let mut blocks = vec![command(words)];
    blocks.extend(imported.then(|| command(["study", "RUN"].map(str::to_owned))));
    blocks.extend([List(stages(summary)), Code(settings.to_toml())]);
    blocks
}
