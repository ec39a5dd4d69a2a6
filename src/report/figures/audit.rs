//! A figure for each point of the audit; the second point's is Fig. 3.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Series, Shape, Stroke, bars, dots};
use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::clusters::chains::Mixing;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::clusters::survey::Separation;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::audit::{MIN_ARI, Overlap, Variant, headline};
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::{Divergence, NoiseFloor};
use moonbayes_paper::analysis::mass_comparison::holdout::Holdout;
use moonbayes_paper::analysis::mass_comparison::verdict::{MIN_COVERAGE, MIN_EFFECTIVE_SIZE};
use moonbayes_paper::tempering::Candidate;

use super::mass_comparison::{cluster_axis, kl_axis, masses};
use super::palette::{GUIDE, INK, Source};
use crate::text::name_of;

fn kl_series<'a>(source: Source, rows: impl Iterator<Item = &'a Divergence>) -> Series {
    Series { name: source.name(), colour: source.colour(), values: rows.map(|row| row.kl).collect() }
}

pub fn uncertainty(mass_comparison: &MassComparison, floors: &[NoiseFloor]) -> Figure {
    let candidates = headline(mass_comparison.audit.verdict.rule);
    let against = |floor: &NoiseFloor| {
        let source = Source::Posterior(floor.posterior);
        (
            kl_series(
                source,
                candidates.iter().filter_map(|&candidate| mass_comparison.divergence(floor.posterior, candidate)),
            ),
            Shape::Horizontal(floor.high, Stroke::Dashed).named(
                source.colour(),
                (format!("{}_floor", source.name().key), format!("sampling floor: {}", source.label())),
            ),
        )
    };
    let (series, lines): (Vec<_>, Vec<_>) = floors.iter().map(against).unzip();
    let panel =
        Panel::new(Axis::categories("candidate", candidates.map(name_of)), kl_axis("KL(posterior ‖ candidate)"))
            .with(lines)
            .with(dots(&series));
    let caption = "KL(posterior ‖ candidate) for each posterior, with 95% intervals. A value under its dashed line is no more than sampling noise would give.";
    Figure::new("audit_uncertainty", caption, vec![panel])
}

pub fn holdout(holdout: &Holdout) -> Figure {
    let names = || Axis::categories("", ["fitted ξ", "ξ = 1", "ξ = 0.5", "α shuffled", "control"].map(str::to_owned));
    let series = |value: fn(&moonbayes_paper::analysis::mass_comparison::holdout::Score) -> Estimate| {
        [Series { name: ("score", "").into(), colour: INK, values: holdout.scores.iter().map(value).collect() }]
    };
    let panels = vec![
        Panel::new(names(), kl_axis("KL(smc ‖ tempered SGD)").reaching(1e-3).reaching(1.0))
            .with(dots(&series(|score| score.kl))),
        Panel::new(names(), kl_axis("KL(SGD ‖ theory)").reaching(1e-3).reaching(1.0))
            .with(dots(&series(|score| Estimate::without_interval(score.theory_kl)))),
    ];
    Figure::new(
        "audit_holdout",
        "Scores on the half of the seeds that the fit did not see. ξ earns its place only if the first point is clearly the lowest.",
        panels,
    )
}

pub fn starts(mass_comparison: &MassComparison, mixing: &Mixing) -> Figure {
    let starts = Series {
        name: ("starts", "where SGLD started").into(),
        colour: INK,
        values: mixing.start_shares.iter().map(|&share| Estimate::without_interval(share)).collect(),
    };
    let posteriors =
        [PosteriorKind::Sgld, PosteriorKind::Smc].map(|kind| masses(mass_comparison, Source::Posterior(kind)));
    let series: Vec<Series> = [starts].into_iter().chain(posteriors.into_iter().flatten()).collect();
    let panel = Panel::new(cluster_axis(mass_comparison.clusters.len()), Axis::linear("mass").reaching(0.0))
        .with(bars(&series));
    Figure::new(
        "audit_starts",
        "SGLD's masses between those of its starting points and of the SMC posterior. If they follow the starting points, they are not the posterior's.",
        vec![panel],
    )
}

pub fn separation(by_k: &[Separation]) -> Figure {
    let curve = |value: fn(&Separation) -> f64, stroke, marker, label: (&str, &str)| {
        let points: Vec<_> = by_k.iter().enumerate().map(|(place, row)| (place as f64, value(row))).collect();
        [Shape::Line(points.clone(), stroke).styled(INK, label), Shape::Points(points, marker).named(INK, label)]
    };
    let panel = Panel::new(
        Axis::categories("number of clusters k", by_k.iter().map(|row| row.k.to_string())),
        Axis::linear("index").reaching(0.0).reaching(1.0),
    )
    .with(curve(|row| row.split_half_ari, Stroke::Solid, Marker::Dot, ("split_half_ari", "split-half ARI")))
    .with(curve(|row| row.silhouette, Stroke::Thin, Marker::Ring, ("silhouette", "silhouette")))
    .with([Shape::Horizontal(MIN_ARI, Stroke::Dashed).named(GUIDE, ("needed", "the ARI of clusters that repeat"))]);
    Figure::new(
        "audit_clusters",
        "Whether clusters fitted on two halves of the seeds agree (ARI) and stand apart (silhouette). Higher is better for both.",
        vec![panel],
    )
}

pub fn coverage(mass_comparison: &MassComparison, overlap: &Overlap, solutions: usize) -> Figure {
    let kinds: Vec<_> =
        PosteriorKind::ALL.into_iter().filter_map(|kind| Some((kind, *mass_comparison.coverage.get(&kind)?))).collect();
    let bar = |place: usize, height: f64, source: Source| {
        Shape::Boxes(vec![[(place as f64 - 0.3, 0.0), (place as f64 + 0.3, height)]])
            .styled(source.colour(), source.name())
    };
    let needed = |least| [Shape::Horizontal(least, Stroke::Dashed).named(GUIDE, ("needed", "needed for “agrees”"))];
    let panels = vec![
        Panel::new(Axis::categories("posterior", kinds.iter().map(|(kind, _)| name_of(kind))), Axis::share("coverage"))
            .with(kinds.iter().enumerate().map(|(place, &(kind, share))| bar(place, share, Source::Posterior(kind))))
            .with(needed(MIN_COVERAGE)),
        Panel::new(
            Axis::categories("weights", ["equal", "density"].map(str::to_owned)),
            Axis::linear("effective number of solutions").reaching(0.0),
        )
        .with([
            bar(0, solutions as f64, Source::Sgd(Candidate::Sgd)),
            bar(1, overlap.effective_size, Source::Sgd(Candidate::Density)),
        ])
        .with(needed(MIN_EFFECTIVE_SIZE)),
    ];
    let caption = "Left: the share of each posterior's draws that lie among SGD's solutions. Right: how many solutions the rule `density` rests on. \
                   Below a dashed line, agreement in mass says little.";
    Figure::new("audit_coverage", caption, panels)
}

pub fn choices(variants: &[Variant]) -> Figure {
    let space_panel = |variants: &[Variant]| {
        let series = |row: fn(&Variant) -> &Divergence| {
            kl_series(Source::Sgd(row(&variants[0]).candidate), variants.iter().map(row))
        };
        let x = Axis::categories("number of clusters k", variants.iter().map(|variant| variant.k.to_string()));
        Panel::new(x, kl_axis("KL(posterior ‖ candidate)").reaching(1e-4).reaching(10.0))
            .titled(name_of(variants[0].space))
            .with(dots(&[
                series(|variant| &variant.untempered),
                series(|variant| &variant.tempered),
                series(|variant| &variant.control),
            ]))
    };
    let caption = "The comparison again in each space and for each k. A finding that depends on the panel is the analyst's choice, not SGD's.";
    Figure::new("audit_choices", caption, variants.chunk_by(|a, b| a.space == b.space).map(space_panel).collect())
}
