//! The top of the page: what was run, and whatever undermines the answers.

use moonbayes_core::model::network::Init;
use moonbayes_paper::dynamics::sgd::Schedule;

use super::Section;
use crate::report::Element::{Answer, Problems, Text};
use crate::report::advice::Advisor;
use crate::report::notes::noise_in_words;
use crate::report::warnings::{self, Warning};
use crate::settings::Settings;
use crate::summary::Summary;
use crate::summary::overview::DataOverview;
use crate::text::{listed, name_of, number};

pub fn title(summary: &Summary) -> &'static str {
    match summary.overview.sgd {
        _ if !summary.scoreboard.is_empty() => "How far is each method from the posterior?",
        None => "The posterior and its evidence",
        Some(_) => "Does SGD sample a tempered Bayesian posterior?",
    }
}

pub fn subject(summary: &Summary, advisor: &Advisor) -> Section {
    let paragraphs = [what_was_run(summary, advisor)].into_iter().chain(super::free_energy::learned_noise(summary));
    Section { page: paragraphs.map(Text).collect(), ..Section::default() }
}

/// In place of every result about solutions that have learned nothing.
pub fn nothing_learned(summary: &Summary, _: &Advisor) -> Section {
    let paragraphs = || {
        let count = summary.overview.sgd.as_ref().map_or(0, |sgd| sgd.at_chance);
        let reason = format!(
            "{count} of {} predict no better than a constant or than they did at the start, so their clusters, LLCs and comparison with the posterior would say nothing about training. `summary.json` has those numbers.",
            summary.solutions()
        );
        vec![Answer("The networks have learned nothing.".to_owned(), reason)]
    };
    Section { page: paragraphs(), lead: paragraphs(), ..Section::default() }
}

/// The data, the network, the prior and the method.
pub fn what_was_run(summary: &Summary, advisor: &Advisor) -> String {
    let problem = problem_in_words(&summary.data, &advisor.settings, summary.overview.parameters);
    format!("{problem} Method: {}.", method(summary, advisor))
}

/// The data, the network and the prior.
pub fn problem_in_words(data: &DataOverview, settings: &Settings, parameters: usize) -> String {
    let flat = settings.flat();
    let source = settings
        .data
        .file()
        .and_then(|file| file.file_name())
        .map_or(settings.data.source.as_str().into(), |name| name.to_string_lossy());
    let (outputs, task) = match data.noise {
        Some(noise) => (data.targets.len(), format!("regression with {}", noise_in_words(noise))),
        None => (
            if data.classes.len() == 2 { settings.network.logits } else { data.classes.len() },
            format!("{} classes", data.classes.len()),
        ),
    };
    let widths: Vec<String> =
        [data.features.len()].iter().chain(&settings.network.hidden).chain([&outputs]).map(usize::to_string).collect();
    let activation =
        if settings.network.hidden.is_empty() { "linear".to_owned() } else { name_of(settings.network.activation) };
    let biases = flat.get("prior.bias_sigma").map(|sigma| format!(" ({sigma} for biases)")).unwrap_or_default();
    format!(
        "Data: `{source}`, {} rows{}, {task}. Network: {} {activation}{}, {} parameters. Prior: normal, σ = {}{biases}{}.",
        data.rows,
        if data.is_standardized { ", standardized" } else { "" },
        widths.join("-"),
        if settings.network.bias { "" } else { " without biases" },
        parameters,
        flat["prior.sigma"],
        if settings.prior.fan_in { " divided by √fan-in" } else { "" },
    )
}

fn method(summary: &Summary, advisor: &Advisor) -> String {
    let sgd = &advisor.settings.sgd;
    let network = &advisor.settings.network;
    let solutions = summary.overview.sgd.as_ref().map(|found| {
        if advisor.imported {
            let chains = summary.overview.chains.map(|found| format!(" in {} chains", found.chains));
            return format!("{} imported networks{}", found.seeds, chains.unwrap_or_default());
        }
        let optimizer = if sgd.temperature > 0.0 {
            format!("Langevin training at temperature {}", number(sgd.temperature))
        } else if sgd.momentum > 0.0 {
            format!("SGD with momentum {}", sgd.momentum)
        } else if sgd.is_plain() {
            "SGD".to_owned()
        } else {
            "Adam".to_owned()
        };
        let decay =
            if sgd.weight_decay > 0.0 { format!(", weight decay {}", number(sgd.weight_decay)) } else { String::new() };
        let start = if network.init == Init::Prior { "draws of the prior" } else { "PyTorch's default initialization" };
        let schedule = match sgd.schedule {
            Schedule::Constant => String::new(),
            schedule => format!(" with {} decay", name_of(schedule)),
        };
        format!(
            "{optimizer} from {start}, {} seeds, learning rate {}{schedule}, batch size {}, {} epochs{decay}",
            found.seeds, sgd.lr, sgd.batch, sgd.epochs
        )
    });
    let judged: Vec<String> =
        summary.scoreboard.iter().filter(|row| row.is_user_method()).map(|row| format!("`{}`", row.name)).collect();
    let parts: Vec<String> = solutions
        .into_iter()
        .chain((!judged.is_empty()).then(|| format!("{}, judged from files", listed(&judged))))
        .collect();
    if parts.is_empty() { "the posterior alone".to_owned() } else { parts.join("; ") }
}

pub fn problems(summary: &Summary, advisor: &Advisor) -> Section {
    let mut shown = warnings::all(summary, advisor);
    shown.retain(|warning| warning.is_on_first_screen && warning.matters_to(&summary.overview));
    let (missing, mut others): (Vec<Warning>, Vec<Warning>) =
        shown.into_iter().partition(|warning| warning.code.ends_with("_missing"));
    others.sort_by_key(|warning| std::cmp::Reverse(warning.severity));
    let advice =
        |warning: &Warning| warning.advice().replacen(": `moonbayes", "; in this page's folder, run `moonbayes", 1);
    let mut problems: Vec<String> =
        others.iter().map(|warning| format!("{} {}", warning.observation, advice(warning))).collect();
    // The stages that are missing share one remedy, which is of no use if every seed has diverged.
    let all_diverged = summary.overview.sgd.is_some() && summary.solutions() == 0;
    if !missing.is_empty() && !all_diverged {
        let findings: Vec<&str> = missing.iter().map(|warning| warning.observation.as_str()).collect();
        problems.push(format!("{} {}", findings.join(" "), advice(&missing[0])));
    }
    Section { page: (!problems.is_empty()).then_some(Problems(problems)).into_iter().collect(), ..Section::default() }
}
