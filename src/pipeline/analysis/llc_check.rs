//! A few solutions' LLC, set against HMC's.

use std::collections::BTreeMap;

use moonbayes_core::draft::{self, Saving};
use moonbayes_core::error::Result;
use moonbayes_paper::analysis::clusters::Clustered;
use moonbayes_paper::measure::calibration::{CHECKED, LlcCheck, brief_settings};
use moonbayes_paper::measure::llc::{LlcPlan, LlcSampler};
use moonbayes_paper::seeds::Seeds;

use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{Results, llc};

/// A check for each cluster that has a quick LLC to check.
pub fn by_cluster(open_run: &OpenRun, results: &Results, clustered: &Clustered) -> Result<BTreeMap<usize, LlcCheck>> {
    let seeds = results.finite_seeds();
    let chosen = |cluster| {
        let members = clustered.members(cluster).map(|member| seeds[member]);
        members.filter(|seed| results.llcs.contains_key(seed)).take(CHECKED).collect::<Vec<_>>()
    };
    let (clusters, groups): (Vec<_>, Vec<_>) =
        (0..clustered.k()).map(chosen).enumerate().filter(|(_, group)| !group.is_empty()).unzip();
    Ok(clusters.into_iter().zip(by_group(open_run, results, &groups)?).collect())
}

/// Checks the first few LLCs against HMC, for a command that makes no comparison.
pub fn spot_check(open_run: &OpenRun, results: &Results) -> Result<Option<LlcCheck>> {
    let first_seeds = results.llcs.keys().copied().take(CHECKED).collect();
    Ok(by_group(open_run, results, &[first_seeds])?.pop())
}

fn by_group(open_run: &OpenRun, results: &Results, groups: &[Vec<u64>]) -> Result<Vec<LlcCheck>> {
    let Some(plan) = results.llc_plan.as_ref().filter(|plan| plan.settings.sampler != LlcSampler::Hmc) else {
        return Ok(Vec::new());
    };
    if draft::makes(Saving::NoCrossChecks) {
        return Ok(Vec::new());
    }
    let settings = &plan.settings;
    if settings.sampler != LlcSampler::Corrected {
        return against(open_run, results, &plan.with(settings.reference_hmc()), groups);
    }
    // This sampler is seldom far off, so a group gets the whole check only if a brief one is inconclusive.
    let mut checks = against(open_run, results, &plan.with(brief_settings(settings)), groups)?;
    let unconfirmed: Vec<usize> = (0..groups.len()).filter(|&group| !checks[group].is_close()).collect();
    let their_seeds: Vec<Vec<u64>> = unconfirmed.iter().map(|&group| groups[group].clone()).collect();
    for (group, check) in
        unconfirmed.into_iter().zip(against(open_run, results, &plan.with(settings.reference_hmc()), &their_seeds)?)
    {
        checks[group] = check;
    }
    Ok(checks)
}

/// Each group of seeds' mean LLC, against the mean that the `reference` plan gives.
fn against(open_run: &OpenRun, results: &Results, reference: &LlcPlan, groups: &[Vec<u64>]) -> Result<Vec<LlcCheck>> {
    let all_seeds: Seeds = groups.iter().flatten().copied().collect();
    let reference = llc::estimate_for_check(open_run, results, reference, all_seeds.to_vec())?;
    let check = |seeds: &Vec<u64>| {
        let (quick, reference): (Vec<_>, Vec<_>) =
            seeds.iter().map(|seed| (&results.llcs[seed], &reference[seed])).unzip();
        LlcCheck::compare(&quick, &reference)
    };
    Ok(groups.iter().map(check).collect())
}
