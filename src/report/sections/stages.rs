//! What each stage found, the warnings, and how to make the run again.

use moonbayes_core::reference::Basis;

use super::{Section, free_energy, reference};
use crate::report::Element::{Code, List, Text, Warnings};
use crate::report::advice::{Advisor, command_line, flags_without_paths, tables_needed};
use crate::report::{describe, fold, heading, warnings};
use crate::summary::Summary;
use crate::text::{name_of, number, percent, size, with_error};

pub fn checks(summary: &Summary, advisor: &Advisor) -> Section {
    let mut page = vec![
        heading("The checks"),
        List([vec![format!("Data: {}.", describe(&summary.data))], lines(summary)].concat()),
    ];
    let (warnings, findings) = warnings::warnings_and_findings(summary, advisor);
    let guide =
        "Run any command in this page's folder. The code in brackets is its name under `warnings` in `summary.json`.";
    for (title, warnings) in [("Every warning", warnings), ("Findings about this experiment", findings)] {
        if !warnings.is_empty() {
            page.extend([fold(title), Text(guide.to_owned()), Warnings(warnings.clone())]);
        }
    }
    Section { page, ..Section::default() }
}

/// A line for each stage that has run.
pub fn lines(summary: &Summary) -> Vec<String> {
    let overview = &summary.overview;
    let sgd = overview.sgd.iter().map(|sgd| {
        format!(
            "Solutions: {} seeds, {} diverged; mean loss {}{}.",
            sgd.seeds,
            sgd.diverged,
            number(sgd.loss),
            if summary.data.noise.is_some() { String::new() } else { format!(", accuracy {}", percent(sgd.accuracy)) }
        )
    });
    let shown_llc = if overview.has_learned_nothing() { None } else { overview.llc.as_ref() };
    let llc = shown_llc.map(|llc| {
        format!(
            "LLC: mean {} over {} seeds at nβ = {} and γ = {}, by `{}` with {} steps.",
            llc.mean,
            llc.seeds,
            number(llc.nbeta),
            llc.localization,
            name_of(llc.sampler),
            llc.steps
        )
    });
    let sgld = overview.sgld.iter().map(|sgld| {
        let loss = number(sgld.mean_loss);
        let rhat = number(sgld.loss.rhat);
        let ess = number(sgld.loss.ess_bulk);
        format!(
            "SGLD: {} chains, {} diverged; mean loss {loss}, with R-hat {rhat} and ESS {ess}.",
            sgld.chains, sgld.diverged
        )
    });
    let smc = overview.smc.iter().map(|smc| {
        let found = summary.criteria().map_or("its results are withheld".to_owned(), |criteria| {
            let loss = with_error(smc.mean_loss.value, smc.mean_loss.error());
            format!("log evidence {}, mean loss {loss}", free_energy::evidence(criteria))
        });
        let checks = summary.checks.as_ref().map(reference::sentence);
        let sentences = Vec::from_iter(free_energy::learned_noise(summary).into_iter().chain(checks));
        let sampler = match smc.basis {
            Basis::Mixing => format!("HMC: {} annealed chains", smc.chains),
            Basis::Evidence => format!(
                "SMC: {} replicates of {} particles at effort {}",
                smc.replicates,
                smc.particles,
                size(smc.effort)
            ),
        };
        format!(
            "{sampler}, with {} draws and an effective sample size of {}; {found}. {}",
            smc.draws,
            smc.effective_draws,
            sentences.join(" ")
        )
    });
    let scores = overview.smc.iter().flat_map(|smc| &smc.scores).map(|scores| {
        let fit = match summary.data.noise {
            Some(_) => format!("RMSE {}", number(scores.rmse.value)),
            None => format!("accuracy {}", percent(scores.accuracy.value)),
        };
        let points = if summary.data.test_rows.is_some() { "test" } else { "training" };
        format!("The posterior's predictions on the {points} rows: {fit}, log loss {}.", number(scores.log_loss.value))
    });
    let chains = overview.chains.iter().map(|found| {
        format!(
            "Chains: {} with {} draws in all; R-hat {} and ESS {}, the worst of the loss and the predictions.",
            found.chains,
            found.draws,
            number(found.rhat),
            number(found.ess)
        )
    });
    sgd.chain(chains)
        .chain(llc)
        .chain(sgld)
        .chain(smc)
        .chain(scores)
        .chain(summary.free_energy.iter().map(free_energy::line))
        .collect()
}

pub fn reproduction(summary: &Summary, advisor: &Advisor) -> Section {
    let mut changes = advisor.settings.changes_from_default();
    changes.retain(|change| !(advisor.imported && change.starts_with("sgd.seeds=")));
    let flags = flags_without_paths(changes, "config.toml");
    let engine = advisor.engine.map(|engine| format!("--engine={}", name_of(engine)));
    let line = |start: &[&str], flags: &[String]| {
        command_line(start.iter().copied().chain(flags.iter().map(String::as_str)).chain(engine.as_deref()))
    };
    let (mut needs, lines) = if advisor.imported {
        (
            vec![
                "The networks were trained elsewhere, so this needs the run's folder and is to be run in it."
                    .to_owned(),
            ],
            vec![line(&["import", "RUN", "."], &flags), line(&["study", "RUN"], &[])],
        )
    } else if summary.overview.sgd.is_none() {
        (Vec::new(), vec![line(&["sample", "RUN", "--sampler=smc"], &flags), line(&["report", "RUN"], &[])])
    } else {
        (Vec::new(), vec![line(&["study", "RUN"], &flags)])
    };
    if summary.scoreboard.iter().any(|row| row.is_user_method()) {
        needs.push("The methods must then be judged again, from their own files.".to_owned());
    }
    needs.extend(tables_needed(&advisor.settings, "config.toml"));
    let text = format!(
        "This makes the run again in a new folder, RUN, with moonbayes {}. {}",
        env!("CARGO_PKG_VERSION"),
        needs.join(" ")
    );
    Section {
        page: vec![
            heading("To reproduce this"),
            Text(text),
            Code(lines.join("\n")),
            fold("Every setting"),
            Code(advisor.settings.without_folders().to_toml()),
        ],
        ..Section::default()
    }
}
