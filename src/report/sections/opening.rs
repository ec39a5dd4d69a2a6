//! The top of the page: what was run, and whatever undermines the answers.

use super::Section;
use crate::doubt::Doubt;
use crate::model::network::Init;
use crate::questions::summary::Summary;
use crate::report::Element::{Problems, Text};
use crate::report::advice::Advisor;
use crate::report::{doubts, remedies};
use crate::text::{listed, name_of, number};

pub fn title(summary: &Summary) -> &'static str {
    match summary.overview.sgd {
        _ if !summary.scoreboard.is_empty() => "How far is each method from the posterior?",
        None => "The posterior and its evidence",
        Some(_) => "Does SGD sample a tempered Bayesian posterior?",
    }
}

/// The data, the network, the prior and the method.
pub fn subject(summary: &Summary, advisor: &Advisor) -> Section {
    let (settings, data, flat) = (&advisor.settings, &summary.data, advisor.settings.flat());
    let source = settings
        .data
        .file()
        .and_then(|file| file.file_name())
        .map_or(settings.data.source.as_str().into(), |name| name.to_string_lossy());
    let (outputs, task) = match data.noise {
        Some(noise) => (data.targets.len(), format!("regression with noise {}", number(noise))),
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
    let text = format!(
        "Data: `{source}`, {} rows{}, {task}. Network: {} {activation}{}, {} parameters. Prior: normal, σ = {}{biases}{}. Method: {}.",
        data.rows,
        if data.is_standardized { ", standardized" } else { "" },
        widths.join("-"),
        if settings.network.bias { "" } else { " without biases" },
        summary.overview.parameters,
        flat["prior.sigma"],
        if settings.prior.fan_in { " over √fan-in" } else { "" },
        method(summary, advisor)
    );
    Section { page: vec![Text(text)], ..Section::default() }
}

fn method(summary: &Summary, advisor: &Advisor) -> String {
    let (sgd, network) = (&advisor.settings.sgd, &advisor.settings.network);
    let solutions = summary.overview.sgd.as_ref().map(|found| {
        if advisor.imported {
            let chains = summary.overview.chains.map(|found| format!(" in {} chains", found.chains));
            return format!("{} imported networks{}", found.seeds, chains.unwrap_or_default());
        }
        let optimizer = match () {
            () if sgd.temperature > 0.0 => format!("Langevin training at temperature {}", number(sgd.temperature)),
            () if sgd.momentum > 0.0 => format!("SGD with momentum {}", sgd.momentum),
            () => if sgd.is_plain() { "SGD" } else { "Adam" }.to_owned(),
        };
        let decay =
            if sgd.weight_decay > 0.0 { format!(", weight decay {}", number(sgd.weight_decay)) } else { String::new() };
        let start = if network.init == Init::Prior { "the prior" } else { "PyTorch's start" };
        format!(
            "{optimizer} from {start}, {} seeds, rate {}, batch {}, {} epochs{decay}",
            found.seeds, sgd.lr, sgd.batch, sgd.epochs
        )
    });
    let judged: Vec<String> =
        summary.scoreboard.iter().filter(|row| row.is_brought()).map(|row| format!("`{}`", row.name)).collect();
    let parts: Vec<String> = solutions
        .into_iter()
        .chain((!judged.is_empty()).then(|| format!("{}, judged from files", listed(&judged))))
        .collect();
    if parts.is_empty() { "the posterior alone".to_owned() } else { parts.join("; ") }
}

/// Whether a reader must know of it before believing the answers. A few lost seeds are only counted.
fn undermines(doubt: &Doubt) -> bool {
    use Doubt::*;
    match doubt {
        SeedsDiverged { count, of, .. } | SeedsAtChance { count, of, .. } => 10 * count > *of,
        MassesMoving => true,
        LoneClass(_) | NoClusters(..) | StageMissing(_) => false,
        _ => doubts::weight(doubt) >= 3,
    }
}

pub fn problems(summary: &Summary, advisor: &Advisor) -> Section {
    let is_barren = summary.overview.sgd.is_some() && summary.solutions() == 0;
    let missing = summary
        .doubts
        .iter()
        .filter(|doubt| !is_barren && matches!(doubt, Doubt::StageMissing(_) | Doubt::TwinsMissing));
    let mut gravest: Vec<&Doubt> = summary.doubts.iter().filter(|doubt| undermines(doubt)).collect();
    gravest.sort_by_key(|doubt| std::cmp::Reverse(doubts::weight(doubt)));
    // The stages that are missing share one remedy.
    let problem = |found: Vec<&Doubt>| {
        let findings: Vec<String> = found.iter().map(|doubt| doubts::of_doubt(doubt).finding).collect();
        let command = remedies::remedy(found.first()?, advisor);
        let advice = doubts::of_doubt(found[0]).advice(command).replacen(
            ": `moonbayes",
            "; in this page's folder, run `moonbayes",
            1,
        );
        Some(format!("{} {advice}", findings.join(" ")))
    };
    let problems: Vec<String> =
        gravest.into_iter().map(|doubt| vec![doubt]).chain([missing.collect()]).filter_map(problem).collect();
    Section { page: (!problems.is_empty()).then_some(Problems(problems)).into_iter().collect(), ..Section::default() }
}
