//! summary.json: the summary's numbers, and the few sentences that go with them. Every key is public.

use std::collections::BTreeMap;

use moonbayes_core::checks::Check;
use moonbayes_core::free_energy::{Criteria, LadderRow};
use moonbayes_core::reference::Basis;
use moonbayes_core::stats::Estimate;
use moonbayes_core::two_sample::Answer;
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_paper::analysis::balance::Balance;
use moonbayes_paper::analysis::classifier_test::{ClassifierTest, RungTest};
use moonbayes_paper::analysis::contrast::{Contrast, Feature};
use moonbayes_paper::analysis::distance::Distances;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::verdict::Judgement;
use moonbayes_paper::analysis::twins::{DecidingFactor, TwinAgreement, Twins};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::advice::Advisor;
use super::sections::{self, audit, classifier_test, gain, scoreboard, twins};
use super::table::json_object;
use super::{Warning, warnings};
use crate::summary::Summary;
use crate::summary::overview::Overview;
mod estimates;

pub use estimates::{flattened, paired};

type Keys = Map<String, Value>;

#[derive(Serialize)]
struct SummaryFile<'a> {
    #[serde(flatten)]
    overview: &'a Overview,
    warnings: Vec<Warning>,
    reference: Option<ReferenceKeys>,
    ladder: &'a [LadderRow],
    criteria: Option<Criteria>,
    scoreboard: Vec<Value>,
    answers: Option<Answers>,
    distance: Option<&'a Distances>,
    two_sample: Vec<BoundRow>,
    #[serde(flatten)]
    mass_comparison: Keys,
    twins: Option<TwinKeys<'a>>,
    #[serde(flatten)]
    motion: Option<Keys>,
    differences: Vec<Keys>,
    balance: &'a [Balance],
    balance_note: Option<&'static str>,
    predictive: Option<Keys>,
    audit: Option<Keys>,
}

#[derive(Serialize)]
struct ReferenceKeys {
    sound: bool,
    basis: Option<Basis>,
    rhat: Option<f64>,
    checks: Vec<Keys>,
}

#[derive(Serialize)]
struct Answers {
    posterior: AnswerKeys,
    tempered: AnswerKeys,
}

#[derive(Clone, Serialize)]
struct AnswerKeys {
    answer: Answer,
    tv: Estimate,
    floor: f64,
    reason: String,
    next: Option<String>,
    nbeta: Estimate,
}

#[derive(Serialize)]
struct BoundRow {
    space: FeatureSpace,
    nbeta: f64,
    tv: Estimate,
    floor: f64,
}

#[derive(Serialize)]
struct TwinKeys<'a> {
    noiseless: Option<&'a TwinAgreement>,
    reshuffled: Option<&'a TwinAgreement>,
    /// The reason for each kind of twin that is absent.
    reasons: BTreeMap<&'static str, String>,
    decided_by: Option<DecidingFactor>,
}

/// A value's fields, but for those that only figures need.
fn keys(value: impl Serialize, except: &[&str]) -> Keys {
    let Value::Object(mut keys) = json!(value) else { return Keys::new() };
    keys.retain(|key, _| !except.contains(&key.as_str()));
    keys
}

pub fn json(summary: &Summary, advisor: &Advisor) -> Value {
    let advisor = &advisor.inside();
    let comparison = summary.answers();
    let classifier_test = summary.classifier_test();
    let no_mass_comparison = || keys(json!({ "clusters": [], "masses": null, "xi": null, "divergences": [] }), &[]);
    let motion = |_| {
        let clusters = summary
            .diffusion()
            .iter()
            .flat_map(|diffusion| &diffusion.clusters)
            .map(|cluster| keys(&cluster.growth, &[]).into_iter().chain(keys(cluster, &["growth"])).collect())
            .collect::<Vec<Keys>>();
        keys(
            json!({ "diffusion": clusters, "steady_state": summary.diffusion().map(|found| &found.steady_state) }),
            &[],
        )
    };
    flattened(SummaryFile {
        overview: &summary.overview,
        warnings: warnings::all(summary, advisor),
        reference: summary.checks.as_ref().map(|checks| {
            let named = |check: &Check| {
                [("name".to_owned(), check.quantity.name().into())]
                    .into_iter()
                    .chain(keys(check, &["quantity"]))
                    .collect()
            };
            let smc = summary.overview.smc.as_ref();
            ReferenceKeys {
                sound: checks.is_sound(),
                basis: smc.map(|smc| smc.basis),
                rhat: smc.and_then(|smc| smc.rhat),
                checks: checks.all.iter().map(named).collect(),
            }
        }),
        ladder: summary.free_energy.as_ref().map_or(&[], |found| &found.ladder),
        criteria: summary.criteria().cloned().or_else(|| summary.is_withheld().then(Criteria::withheld)),
        scoreboard: scoreboard::fields(summary).iter().map(|row| json_object(row)).collect(),
        distance: summary.distances(),
        answers: comparison.map(|_| answers(classifier_test, summary, advisor)),
        two_sample: classifier_test
            .iter()
            .flat_map(|classifier_test| &classifier_test.by_rung)
            .flat_map(bounds)
            .collect(),
        mass_comparison: summary.mass_comparison.as_ref().map_or_else(no_mass_comparison, |mass_comparison| {
            let mut keys = keys(mass_comparison, &["audit", "explorer", "readings", "untemperable"]);
            if let Some(found) = &mass_comparison.llc_and_mass {
                keys["llc_and_mass"]["sentence"] = sections::llc_and_mass::sentence(found).into();
            }
            keys
        }),
        twins: summary.twins().map(|found| twin_keys(found, advisor)),
        motion: comparison.map(motion),
        differences: classifier_test
            .iter()
            .flat_map(|classifier_test| &classifier_test.contrasts.features)
            .map(contrast)
            .collect(),
        balance: comparison.map_or(&[], |found| &found.balance),
        balance_note: comparison.and_then(sections::contrast::balance_note),
        predictive: comparison
            .and_then(|comparison| comparison.predictive.as_ref())
            .map(|found| keys(found, &["maps", "fits"])),
        audit: summary.mass_comparison.as_ref().map(|mass_comparison| audit_keys(mass_comparison, summary, advisor)),
    })
}

fn answers(classifier_test: Option<&ClassifierTest>, summary: &Summary, advisor: &Advisor) -> Answers {
    let untested = AnswerKeys {
        answer: Answer::Undecided,
        tv: Estimate::UNDEFINED,
        floor: f64::NAN,
        reason: classifier_test::untested_reason(summary.is_withheld()).to_owned(),
        next: summary.is_withheld().then(|| advisor.sample_longer()).flatten().map(|fix| fix.to_string()),
        nbeta: Estimate::UNDEFINED,
    };
    let Some(classifier_test) = classifier_test else {
        return Answers { posterior: untested.clone(), tempered: untested };
    };
    let [first, second] =
        classifier_test::reasons_and_advice(classifier_test, summary.distances(), &summary.overview, advisor);
    let at_n = Estimate::without_interval(classifier_test.posterior.test.nbeta);
    let [posterior, tempered] =
        [(&classifier_test.posterior, first, at_n), (&classifier_test.tempered, second, classifier_test.nbeta())].map(
            |(result, classifier_test::Explanation { reason, next }, nbeta)| AnswerKeys {
                answer: result.answer,
                tv: result.test.total_variation(),
                floor: result.test.floor,
                reason,
                next: next.map(|command| command.to_string()),
                nbeta,
            },
        );
    Answers { posterior, tempered }
}

fn bounds(test: &RungTest) -> impl Iterator<Item = BoundRow> {
    FeatureSpace::BOTH.into_iter().zip(test.two_sample.bounds).map(|(space, bound)| BoundRow {
        space,
        nbeta: test.nbeta,
        tv: bound.total_variation(),
        floor: test.floor,
    })
}

fn twin_keys<'a>(Twins { noiseless, reshuffled }: &'a Twins, advisor: &Advisor) -> TwinKeys<'a> {
    let absent = [("noiseless", noiseless), ("reshuffled", reshuffled)].into_iter();
    TwinKeys {
        noiseless: noiseless.as_ref().ok(),
        reshuffled: reshuffled.as_ref().ok(),
        reasons: absent.filter_map(|(name, kind)| Some((name, twins::why(*kind.as_ref().err()?, advisor)))).collect(),
        decided_by: reshuffled.as_ref().ok().map(|twins| twins.memory.deciding_factor()),
    }
}

fn contrast(contrast: &Contrast) -> Keys {
    let name = match contrast.feature {
        Feature::Loss => json!({ "feature": "loss" }),
        Feature::Norm(layer) => json!({ "feature": "norm", "layer": layer }),
        Feature::DeadUnits(layer) => json!({ "feature": "dead_units", "layer": layer }),
        Feature::Balance(layer) => json!({ "feature": "balance", "layer": layer }),
    };
    keys(name, &[]).into_iter().chain(keys(contrast, &["feature"])).collect()
}

/// Each point's numbers with its sentence, what tempering gains, and the verdicts with their reasons in words.
fn audit_keys(mass_comparison: &MassComparison, summary: &Summary, advisor: &Advisor) -> Keys {
    let in_words = |judgement: &Judgement| {
        let reason_json = |reason: &warnings::Warning| json!({ "code": reason.code, "finding": reason.observation, "advice": reason.advice() });
        let reasons: Value = warnings::verdict_reasons(judgement, summary, advisor).iter().map(reason_json).collect();
        let held_out = judgement.held_out.iter().map(|test| json!({ "k": test.cells, "tv": test.tv }));
        json!({ "outcome": judgement.outcome, "reasons": reasons, "held_out": held_out.collect::<Value>() })
    };
    let own = &mass_comparison.audit.verdict;
    let mut verdict = in_words(&own.tempered);
    verdict["rule"] = json!(own.rule);
    verdict["diffusion"] = json!(own.diffusion);
    verdict["untempered"] = in_words(&own.untempered);
    verdict["tempered_posterior"] = in_words(&own.tempered_posterior);

    let mut tempering = json!(mass_comparison.audit.tempering);
    if let Some(gain::GainAnswer { answer, reason }) = gain::in_words(mass_comparison) {
        tempering["sentence"] = json!(format!("{answer} {reason}"));
    }
    let points = keys(&mass_comparison.audit, &["tempering", "verdict"])
        .into_iter()
        .zip(audit::sentences(mass_comparison, summary.solutions()));
    let points = points.map(|((key, numbers), sentence)| (key, json!({ "sentence": sentence, "numbers": numbers })));
    points.chain([("tempering".to_owned(), tempering), ("verdict".to_owned(), verdict)]).collect()
}
