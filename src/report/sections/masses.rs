//! The study's main result: the three verdicts, and the masses by cluster.

use moonbayes_core::advice::Advice;
use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind::{self, Sgld, Smc, SmcTempered};
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::Divergence;
use moonbayes_paper::analysis::mass_comparison::verdict::{Judgement, Outcome};
use moonbayes_paper::analysis::mass_comparison::{ClusterRow, MassComparison};
use moonbayes_paper::tempering::{Candidate, DiffusionSource};

use super::{Section, gain, tables};
use crate::report::Element;
use crate::report::advice::Advisor;
use crate::report::figures::mass_comparison as figures;
use crate::report::table::Cell::{Brief, Count, Estimated, Share, Text};
use crate::report::table::{Table, field};
use crate::report::warnings;
use crate::summary::Summary;
use crate::text::{name_of, number, size};

const QUESTION: &str = "Does tempering bring the cluster masses nearer to the posterior's?";

/// The end of the first screen, and the study's main result in the terminal.
pub fn headline(summary: &Summary, advisor: &Advisor) -> Section {
    let Some((cluster_analysis, mass_comparison)) = summary.clustered() else {
        return Section { page: vec![Element::Contents], ..Section::default() };
    };
    let Undecided { why: why_undecided, next } = undecided(mass_comparison, summary, advisor);
    let answer = || {
        gain::in_words(mass_comparison)
            .map(|gain::GainAnswer { answer, reason }| Element::Answer(format!("{QUESTION} {answer}"), reason))
    };
    let verdicts = || {
        kl_table(mass_comparison, summary)
            .map(Element::Table)
            .into_iter()
            .chain(why_undecided.clone().map(Element::Text))
    };
    let clusters = || {
        let mismatch = warnings::loss_mismatch(cluster_analysis, mass_comparison)
            .map(|warning| Element::Text(warning.observation));
        [Element::Table(by_cluster(mass_comparison, summary))].into_iter().chain(mismatch)
    };
    let figure = [Element::Contents, Element::Figure(figures::fig4b(mass_comparison))];
    Section {
        page: answer().into_iter().chain(verdicts()).chain(figure).chain(clusters()).collect(),
        lead: answer().into_iter().chain(verdicts()).chain(clusters()).collect(),
        next,
        ..Section::default()
    }
}

/// The three questions, each with its two sides in words.
pub fn questions(mass_comparison: &MassComparison) -> [(&'static str, &Judgement); 3] {
    let verdict = &mass_comparison.audit.verdict;
    [
        ("SGD against the posterior", &verdict.untempered),
        ("tempered SGD against the posterior", &verdict.tempered),
        ("SGD against the tempered posterior", &verdict.tempered_posterior),
    ]
}

/// The verdicts that are left open.
struct Undecided {
    /// The reasons, in a few words.
    why: Option<String>,
    /// The commands that would settle them.
    next: Vec<Advice>,
}

fn undecided(mass_comparison: &MassComparison, summary: &Summary, advisor: &Advisor) -> Undecided {
    let mut reasons: Vec<(Vec<&str>, String)> = Vec::new();
    let mut commands = Vec::new();
    for (question, judgement) in
        questions(mass_comparison).into_iter().filter(|(_, one)| one.outcome == Outcome::CannotTell)
    {
        let all = warnings::verdict_reasons(judgement, summary, advisor);
        let Some(reason) = all.iter().find(|reason| !reason.is_finding).or(all.first()) else { continue };
        commands.extend(reason.fix.clone());
        let why = format!("{}{}", reason.in_brief, if reason.is_finding { ", and nothing would help" } else { "" });
        match reasons.iter_mut().find(|(_, known)| *known == why) {
            Some((questions, _)) => questions.push(question),
            None => reasons.push((vec![question], why)),
        }
    }
    let in_words = |(questions, why): &(Vec<&str>, String)| {
        let which = if questions.len() == 3 { "any of the three".to_owned() } else { questions.join(" or ") };
        format!("No verdict for {which}: {why}.")
    };
    let sentences: Vec<String> = reasons.iter().map(in_words).collect();
    Undecided { why: (!sentences.is_empty()).then(|| sentences.join(" ")), next: commands }
}

/// What tells tempered SGD from the tempered posterior.
fn two_temperings(mass_comparison: &MassComparison, summary: &Summary) -> String {
    let is_by_xi = mass_comparison.audit.verdict.diffusion == DiffusionSource::Xi;
    let posterior = mass_comparison.tempered_posterior.as_ref().map(|ladder| {
        format!(
            " The tempered posterior is instead a posterior that has seen nβ = {} points and not {}{}.",
            number(ladder.nbeta.value),
            size(summary.overview.nbeta),
            if ladder.matched && ladder.nbeta.value > 0.0 { ", and so has SGD's loss" } else { "" }
        )
    });
    format!(
        "Tempered SGD is SGD's masses reweighted to predict the posterior's, with {}{}.{}",
        tables::diffusion_used(mass_comparison),
        if is_by_xi { ", so its verdict judges that D and not the theory" } else { "" },
        posterior.unwrap_or_default()
    )
}

/// The rows of Table 2 that the study is about, if there is a posterior.
fn kl_table(mass_comparison: &MassComparison, summary: &Summary) -> Option<Table> {
    let verdict = &mass_comparison.audit.verdict;
    let first = mass_comparison.divergences.first()?.posterior;
    let sgd = Candidate::Sgd;
    let tempered = Candidate::from(verdict.rule);
    let control = verdict.rule.control();
    let kl = |rows: &[Divergence], posterior: PosteriorKind, candidate: Candidate| {
        Estimated(Divergence::find(rows, posterior, candidate).map_or(Estimate::UNDEFINED, |row| row.kl))
    };
    let fine = mass_comparison.fine_partition.as_ref();
    let outcome = |judgement: Option<&Judgement>| Text(judgement.map(|one| name_of(one.outcome)).unwrap_or_default());

    let rows = [
        ("KL(posterior ‖ SGD)", Smc, sgd, Some(&verdict.untempered)),
        ("KL(posterior ‖ tempered SGD)", Smc, tempered, Some(&verdict.tempered)),
        ("KL(posterior ‖ control)", Smc, control, None),
        ("KL(tempered posterior ‖ SGD)", SmcTempered, sgd, Some(&verdict.tempered_posterior)),
    ];
    let shown = rows.into_iter().map(|(name, posterior, candidate, judgement)| {
        let mut row = vec![
            field("", "divergence", Text(name.to_owned())),
            field(
                "",
                format!("on {} clusters", mass_comparison.clusters.len()),
                kl(&mass_comparison.divergences, posterior, candidate),
            ),
        ];
        row.extend(fine.map(|fine| field("", format!("on {}", fine.k), kl(&fine.divergences, posterior, candidate))));
        row.push(field("", "verdict", outcome(judgement)));
        if mass_comparison.masses.sgld.is_some() {
            let by_sgld =
                if posterior == Smc { kl(&mass_comparison.divergences, Sgld, candidate) } else { Text(String::new()) };
            row.push(field("", "SGLD as the posterior", by_sgld));
        }
        row
    });

    let by_xi = if verdict.diffusion == DiffusionSource::Xi {
        format!(" (ξ = {})", number(mass_comparison.xi.used))
    } else {
        String::new()
    };
    let csv_rows = [
        ("untempered SGD".to_owned(), sgd, Some(&verdict.untempered), Some(&verdict.tempered_posterior)),
        (format!("tempered SGD{by_xi}"), tempered, Some(&verdict.tempered), None),
        ("control".to_owned(), control, None, None),
    ]
    .map(|(name, candidate, of_posterior, of_tempered)| {
        let finer = fine.map_or(&[][..], |fine| &fine.divergences);
        vec![
            field("candidate", "", Text(name)),
            field("kl_posterior", "", kl(&mass_comparison.divergences, first, candidate)),
            field("kl_tempered_posterior", "", kl(&mass_comparison.divergences, SmcTempered, candidate)),
            field("kl_sgld", "", kl(&mass_comparison.divergences, Sgld, candidate)),
            field("fine_kl_posterior", "", kl(finer, Smc, candidate)),
            field("fine_kl_tempered_posterior", "", kl(finer, SmcTempered, candidate)),
            field("verdict_posterior", "", outcome(of_posterior)),
            field("verdict_tempered_posterior", "", outcome(of_tempered)),
        ]
    });
    let caption =
        format!("KL between cluster masses, in nats, with 95% intervals. {}", two_temperings(mass_comparison, summary));
    Some(Table::new(caption, shown).with_csv(csv_rows).saved_as("kl"))
}

/// Each cluster's size, loss, LLC and masses.
fn by_cluster(mass_comparison: &MassComparison, summary: &Summary) -> Table {
    let masses = &mass_comparison.masses;
    let rule = mass_comparison.audit.verdict.rule;
    let sources = [
        ("sgd", "SGD", Some(&masses.sgd)),
        ("tempered_sgd", "tempered SGD", Some(masses.candidate(rule.into()))),
        ("control", "", Some(masses.candidate(rule.control()))),
        ("posterior", "posterior", masses.smc.as_ref()),
        ("sgld", "SGLD", masses.sgld.as_ref()),
        ("tempered_posterior", "tempered posterior", masses.smc_tempered.as_ref()),
    ];
    let row = |(index, cluster): (usize, &ClusterRow)| {
        let mut row = vec![
            field("cluster", "cluster", Text(cluster.name.clone())),
            field("size", "size", Count(cluster.count)),
            field("loss", "loss", Brief(cluster.loss)),
            field("posterior_loss", "posterior loss", Brief(cluster.posterior_loss)),
            field("llc", "LLC", Estimated(cluster.llc)),
        ];
        for (key, heading, masses) in sources {
            let mass = masses.map_or(Estimate::UNDEFINED, |all| all[index]);
            row.push(field(format!("mass_{key}"), heading, Share(mass)));
        }
        row
    };
    let llc = summary
        .overview
        .llc
        .as_ref()
        .map(|llc| format!(", at nβ = {} and γ = {}", number(llc.nbeta), llc.localization));
    let caption = format!(
        "Clusters of SGD's solutions, with their local learning coefficient (LLC{}). The last five columns are cluster masses: shares of the networks. SGLD is the paper's sampler of the posterior.",
        llc.unwrap_or_default()
    );
    Table::new(caption, mass_comparison.clusters.iter().enumerate().map(row)).saved_as("by_cluster")
}
