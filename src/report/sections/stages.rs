//! What each stage found, the warnings, and how to make the run again.

use super::Section;
use crate::questions::overview::Overview;
use crate::report::Block::{self, Code, List, Warnings};
use crate::report::advice::Place;
use crate::report::{Account, command, doubts, heading};
use crate::text::{name_of, number, percent};

pub fn section(account: &Account, place: &Place) -> Section {
    let mut page = Vec::new();
    if !account.doubts.is_empty() {
        page.extend([heading("Warnings"), Warnings(doubts::warnings(&account.doubts, Some(place)))]);
    }
    page.extend([heading("To reproduce this")].into_iter().chain(reproduction(place)));
    page.extend([List(lines(&account.overview)), Code(place.settings.to_toml())]);
    Section { page, ..Section::default() }
}

/// A line for each stage that has run.
pub fn lines(overview: &Overview) -> Vec<String> {
    let sgd = overview.sgd.iter().map(|sgd| {
        format!(
            "Solutions: {} seeds, {} diverged; mean loss {}, accuracy {}.",
            sgd.seeds,
            sgd.diverged,
            number(sgd.loss),
            percent(sgd.accuracy)
        )
    });
    let llc = overview.llc.iter().map(|llc| {
        format!(
            "LLC: mean {} {} at γ = {}, by `{}`.",
            number(llc.mean),
            llc.interval,
            llc.localization,
            name_of(llc.sampler)
        )
    });
    let sgld = overview.sgld.iter().map(|sgld| {
        let (loss, r_hat, ess) = (number(sgld.mean_loss), number(sgld.loss.r_hat), number(sgld.loss.ess_bulk));
        format!(
            "SGLD: {} chains, {} diverged; mean loss {loss}, with R-hat {r_hat} and ESS {ess}.",
            sgld.chains, sgld.diverged
        )
    });
    let smc = overview.smc.iter().map(|smc| {
        let [error, loss, loss_error] = [smc.log_evidence_se, smc.mean_loss, smc.mean_loss_se].map(number);
        format!(
            "SMC: {} replicates of {} particles; log Z {:.2} ± {error}, mean loss {loss} ± {loss_error}.",
            smc.replicates, smc.particles, smc.log_evidence
        )
    });
    sgd.chain(llc).chain(sgld).chain(smc).collect()
}

fn reproduction(place: &Place) -> Vec<Block> {
    let start = if place.imported { &["import", "RUN", "NETWORKS.safetensors"][..] } else { &["study", "RUN"] };
    let changes =
        place.settings.departures().into_iter().filter(|change| !(place.imported && change.starts_with("sgd.seeds=")));
    let words = start
        .iter()
        .map(|&word| word.to_owned())
        .chain(place.candle.then(|| "--engine=candle".to_owned()))
        .chain(changes.flat_map(|change| ["--set".to_owned(), change]));
    [command(words)].into_iter().chain(place.imported.then(|| command(["study", "RUN"].map(str::to_owned)))).collect()
}
