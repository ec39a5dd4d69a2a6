//! The paper's Fig. 3 and Fig. 4, the clusters, and the tempered posterior.

use moonbayes_chart::{Axis, Figure, Mark, Marker, Panel, RGBColor, Series, Shape, Stroke, bars, curve, outline, zip};
use moonbayes_core::stats::{Estimate, Histogram, extent, mean_of};
use moonbayes_paper::analysis::clusters::plot_data::{ClusterPlotData, Curves};
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::audit::headline;
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::XiScan;
use moonbayes_paper::analysis::mass_comparison::ladder::{Ladder, RungMasses};
use moonbayes_paper::analysis::mass_comparison::llc_and_mass::{LlcAndMass, Terms};
use moonbayes_paper::cluster::{self, Space};
use moonbayes_paper::tempering::{Candidate, PAPER_XI, Spectral};

use super::palette::{self, GUIDE, INK, Source};
use crate::text::{name_of, number, percent};

pub(super) fn cluster_axis(k: usize) -> Axis {
    Axis::categories("cluster", (0..k).map(cluster::name))
}

/// KL spans decades, and an interval may reach zero.
pub fn kl_axis(label: &str) -> Axis {
    Axis::log(label).within(1e-4, 1e4)
}

/// One source's masses, if it has any.
pub(super) fn masses(mass_comparison: &MassComparison, source: Source) -> Option<Series> {
    let masses = match source {
        Source::Sgd(candidate) => mass_comparison.masses.candidate(candidate),
        Source::Posterior(kind) => mass_comparison.masses.posterior(kind)?,
    };
    Some(Series { name: source.name(), colour: source.colour(), values: masses.clone() })
}

/// A reading of Eq. 13, in a few words.
pub fn reading(spectral: Spectral) -> &'static str {
    match spectral {
        Spectral::Cluster => "dₛ by cluster",
        Spectral::Shared => "one shared dₛ",
    }
}

/// One curve of Fig. 3, with a ring at its lowest point.
fn xi_curve(
    xi: &XiScan,
    key: &str,
    called: &str,
    colour: RGBColor,
    stroke: Stroke,
) -> impl Iterator<Item = Mark> + use<> {
    let (marked, text) = if xi.best.value.is_nan() {
        let only = xi.kl.iter().find(|kl| !kl.value.is_nan()).map_or(f64::NAN, |kl| kl.value);
        ((1.0, only), format!("{called}: no fit, only ξ = 1"))
    } else {
        ((xi.best.value, xi.least_kl().value), format!("{called}: best ξ = {}", xi.best))
    };
    let ring = Shape::Points(vec![marked], Marker::Ring).styled(colour, (key, &text));
    curve(zip(&xi.grid, &xi.kl), colour, (key, text)).map(|mark| mark.stroked(stroke)).into_iter().chain([ring])
}

fn xi_panel(marks: impl IntoIterator<Item = Mark>) -> Panel {
    Panel::new(
        Axis::log("length scale ξ").reaching(0.01).reaching(100.0),
        Axis::log("KL(SGD ‖ theory), nats").within(1e-4, 1e3),
    )
    .with(marks)
    .with([Shape::Vertical(PAPER_XI, Stroke::Thin).named(GUIDE, ("paper_xi", "the paper's ξ = 0.5"))])
}

const UNIFORM: (&str, &str) = ("uniform", "KL(SGD ‖ uniform)");

pub fn fig3_panel(mass_comparison: &MassComparison) -> Panel {
    let MassComparison { xi, spectral, other_reading, .. } = mass_comparison;
    let own = xi_curve(xi, &name_of(spectral), reading(*spectral), INK, Stroke::Solid);
    let other = other_reading.iter().flat_map(|other| {
        xi_curve(&other.xi, &name_of(other.spectral), reading(other.spectral), palette::OTHER_READING, Stroke::Dashed)
    });
    let is_known = xi.kl_exact.iter().any(|kl| !kl.value.is_nan());
    let exact = is_known
        .then(|| curve(zip(&xi.grid, &xi.kl_exact), palette::EXACT_LEMMA, ("exact", "the lemma's exact prediction")));
    let uniform = Shape::Horizontal(xi.kl_uniform, Stroke::Dotted).named(GUIDE, UNIFORM);
    xi_panel(own.chain(other).chain(exact.into_iter().flatten()).chain([uniform]))
}

/// Each run's own reading of Fig. 3, in one panel.
pub fn fig3_together(runs: &[(&str, &MassComparison)]) -> Panel {
    let marks = |(index, &(label, MassComparison { xi, .. })): (usize, &(&str, &MassComparison))| {
        let colour = palette::run(index);
        let uniform = Shape::Horizontal(xi.kl_uniform, Stroke::Dotted).styled(colour, UNIFORM);
        xi_curve(xi, label, label, colour, [Stroke::Solid, Stroke::Dashed][index % 2]).chain([uniform])
    };
    let legend = Shape::Line(Vec::new(), Stroke::Dotted).named(GUIDE, UNIFORM);
    xi_panel(runs.iter().enumerate().flat_map(marks).chain([legend]))
}

pub fn fig3(mass_comparison: &MassComparison) -> Figure {
    let caption = "Fig. 3. How far SGD's cluster masses are from the theory's at each ξ, in both readings of the spectral dimension dₛ, with 95% bands. \
                   Those two curves take a cluster at its mean loss, as the paper does. The lemma's exact prediction integrates over the cluster, and ends where 1/D is past the coldest posterior. \
                   The theory explains something only where a curve falls clearly below the dotted line.";
    Figure::new("fig3", caption, vec![fig3_panel(mass_comparison)]).for_a_column()
}

pub fn fig4a_panel(histogram: &Histogram, localization: f64) -> Panel {
    let draw_cluster = |(c, counts): (usize, &Vec<f64>)| {
        let stroke = [Stroke::Solid, Stroke::Dashed, Stroke::Dotted][c % 3];
        outline(&histogram.edges, counts, palette::cluster(c), stroke, cluster::name(c))
    };
    Panel::new(Axis::linear(format!("LLC at γ = {localization}")), Axis::linear("solutions").reaching(0.0))
        .with(histogram.counts.iter().enumerate().flat_map(draw_cluster))
}

pub fn fig4a(histogram: &Histogram, localization: f64) -> Figure {
    let caption = "Fig. 4a. The solutions' local learning coefficients, by cluster. A lower value means a flatter, more degenerate solution.";
    Figure::new("fig4a", caption, vec![fig4a_panel(histogram, localization)]).for_a_column()
}

fn is_known(series: &Series) -> bool {
    series.values.iter().any(|mass| !mass.value.is_nan())
}

/// Untempered SGD, the rule and its control, beside these posteriors.
fn mass_bars(mass_comparison: &MassComparison, posteriors: &[PosteriorKind]) -> Panel {
    let seeds = headline(mass_comparison.audit.verdict.rule).map(Source::Sgd);
    let sources = seeds.into_iter().chain(posteriors.iter().copied().map(Source::Posterior));
    let series: Vec<Series> = sources.filter_map(|source| masses(mass_comparison, source)).filter(is_known).collect();
    Panel::new(cluster_axis(mass_comparison.clusters.len()), Axis::linear("mass").reaching(0.0)).with(bars(&series))
}

pub fn fig4b_panel(mass_comparison: &MassComparison) -> Panel {
    mass_bars(mass_comparison, &[PosteriorKind::Smc, PosteriorKind::Sgld])
}

pub fn fig4b(mass_comparison: &MassComparison) -> Figure {
    let is_drawn = |source| masses(mass_comparison, source).is_some_and(|series| is_known(&series));
    let [_, tempered, _] = headline(mass_comparison.audit.verdict.rule);
    let has_posterior = [PosteriorKind::Smc, PosteriorKind::Sgld].map(Source::Posterior).into_iter().any(is_drawn);
    let reading = match (has_posterior, is_drawn(Source::Sgd(tempered))) {
        (true, true) => {
            "The paper's claim is that tempered SGD matches the posterior, which it samples by SGLD. \
                         Where the control matches as well, the diffusion theory has added nothing."
        }
        (true, false) => "The masses of tempered SGD are withheld.",
        (false, true) => "The posterior's masses are withheld.",
        (false, false) => "The masses of the posterior and of tempered SGD are withheld.",
    };
    let caption = format!("Fig. 4b. Each cluster's mass, with 95% intervals. {reading}");
    Figure::new("fig4b", caption, vec![fig4b_panel(mass_comparison)]).for_a_column()
}

pub fn all_masses(mass_comparison: &MassComparison) -> Figure {
    let caption = "The same masses, with the tempered posterior's. If SGD sampled that posterior, its untempered masses would match them.";
    Figure::new("masses", caption, vec![mass_bars(mass_comparison, &PosteriorKind::ALL)])
}

pub fn clusters(
    mass_comparison: &MassComparison,
    plot_data: &ClusterPlotData,
    space: Space,
    classes: &[(String, usize)],
    shows_points: bool,
) -> Figure {
    let name = |class: usize| match plot_data.curves {
        Curves::Boundaries => format!("class {}", classes[class].0),
        Curves::Function => "training points".to_owned(),
        Curves::Contours(level) => format!("target {} {}", ["under", "over"][class], number(level)),
    };
    let shown_classes = if shows_points { &plot_data.classes[..] } else { &[] };
    let drawn = match plot_data.curves {
        Curves::Boundaries => "decision boundaries",
        Curves::Function => "functions",
        Curves::Contours(_) => "contours, at the target's mean,",
    };
    let draw_cluster = |(c, paths): (usize, &Vec<Vec<(f64, f64)>>)| {
        let row = &mass_comparison.clusters[c];
        // Every panel reaches as far as any boundary does, so that all share one frame.
        let frame = |axis: usize, along: fn(&(f64, f64)) -> f64| {
            let (low, high) =
                extent(plot_data.boundaries.iter().flatten().flatten().map(along)).unwrap_or((f64::NAN, f64::NAN));
            Axis::feature(&plot_data.axes[axis], axis).reaching(low).reaching(high)
        };
        Panel::new(frame(0, |point| point.0), frame(1, |point| point.1))
            .titled((&row.name, format!("{}: loss {}", row.name, number(row.loss.value))))
            .with(shown_classes.iter().enumerate().map(|(class, points)| {
                let marker = if plot_data.classes.len() <= 2 {
                    Marker::Speck
                } else {
                    [Marker::Speck, Marker::Cross][class % 2]
                };
                Shape::Points(points.clone(), marker).named(
                    palette::class(class, plot_data.classes.len().max(2)),
                    (format!("class_{class}"), name(class)),
                )
            }))
            .with(
                paths.iter().map(|path| Shape::Line(path.clone(), Stroke::Thin).styled(palette::cluster(c), &row.name)),
            )
    };
    let [x, y] = [0, 1]
        .map(|axis| Axis::linear(format!("component {} ({})", axis + 1, percent(plot_data.variance_shares[axis]))));
    let scatter = |(c, points): (usize, &Vec<(f64, f64)>)| {
        Shape::Points(points.clone(), Marker::Speck).named(palette::cluster(c), cluster::name(c))
    };
    let smc = Source::Posterior(PosteriorKind::Smc);
    let projection = Panel::new(x, y)
        .titled(format!("the space “{}”", name_of(space)))
        .with(
            (!plot_data.draws.is_empty())
                .then(|| Shape::Points(plot_data.draws.clone(), Marker::Speck).named(smc.colour(), smc.name())),
        )
        .with(plot_data.solutions.iter().enumerate().map(scatter));
    let caption = format!(
        "The {drawn} of a few members of each cluster{}, and the solutions with the posterior's draws on the solutions' two leading principal components. \
         Real clusters differ in those curves and stand apart in the projection.",
        if plot_data.sliced {
            ", on the plane that holds most of the data's variance"
        } else if shows_points {
            " over the data"
        } else {
            ""
        }
    );
    Figure::new(
        "clusters",
        caption,
        plot_data.boundaries.iter().enumerate().map(draw_cluster).chain([projection]).collect(),
    )
}

pub fn tempered_posterior(mass_comparison: &MassComparison, ladder: &Ladder, posterior: f64, inverse_d: f64) -> Figure {
    let curve = |colour, label: &str, value: &dyn Fn(&RungMasses) -> Estimate| {
        curve(ladder.rungs.iter().map(|rung| (rung.nbeta, value(rung))), colour, label)
    };
    let by_xi = 1.0 / mass_comparison.pooled(|c| libm::exp(mass_comparison.clusters[c].log_d_xi));
    let sizes_marked = [
        (posterior, Stroke::Thin, INK, "posterior_nbeta", "the posterior"),
        (by_xi, Stroke::Dotted, Source::Sgd(Candidate::Density).colour(), "inverse_d_xi", "1/D by the paper's formula"),
        (inverse_d, Stroke::Dashed, INK, "inverse_d", "1/D as measured"),
        (
            ladder.nbeta.value,
            Stroke::Solid,
            Source::Posterior(PosteriorKind::SmcTempered).colour(),
            "tempered_nbeta",
            "the tempered posterior",
        ),
    ];
    let panel = |y| {
        let known = sizes_marked.iter().filter(|(size, ..)| size.is_finite());
        let lines = known.map(|&(size, stroke, colour, key, name)| {
            Shape::Vertical(size, stroke).named(colour, (key, format!("{name}: nβ = {}", number(size))))
        });
        Panel::new(Axis::log("sample size nβ").within(1e-3, 1e9), y).with(lines)
    };
    let draw_cluster = |c: usize| {
        let posterior = curve(palette::cluster(c), &cluster::name(c), &|rung| rung.masses[c]);
        posterior.into_iter().chain([Shape::Horizontal(mass_comparison.masses.sgd[c].value, Stroke::Dotted)
            .styled(palette::cluster(c), format!("sgd_{}", cluster::name(c)))])
    };
    let panels = vec![
        panel(Axis::share("mass (dotted: SGD)")).with((0..mass_comparison.clusters.len()).flat_map(draw_cluster)),
        panel(Axis::share("coverage")).with(curve(INK, "", &|rung| rung.coverage)),
        panel(kl_axis("KL(posterior at β ‖ SGD)")).with(curve(INK, "", &|rung| rung.kl)),
    ];
    let caption = "The tempered posterior at each sample size nβ: its cluster masses, its share of draws among SGD's solutions, and \
        KL(tempered posterior ‖ SGD). A few masses can agree where the distributions do not, so go by the nβ whose median loss matches SGD's, not by the lowest KL here.";
    Figure::new("tempered_posterior", caption, panels)
}

pub fn llc_and_mass(found: &LlcAndMass) -> Figure {
    type Term = fn(&Terms) -> f64;
    let kinds: [(Term, _, _, _); 3] = [
        (|terms| terms.loss, GUIDE, Marker::Ring, ("loss", "n·L alone")),
        (|terms| terms.loss + terms.llc.value, INK, Marker::Dot, ("loss_and_llc", "n·L + λ·log n, by the LLC")),
        (
            |terms| terms.loss + terms.variance.value,
            palette::EXACT_LEMMA,
            Marker::Dot,
            ("loss_and_variance", "the same, by the variance of L"),
        ),
    ];
    let panel = |(title, measured, count): (&str, Term, usize)| {
        let series = |&(predicted, colour, marker, name): &(Term, _, _, _)| {
            let mut points = Vec::from_iter(found.clusters.iter().map(|terms| (predicted(terms), measured(terms))));
            points.retain(|(x, y)| (x + y).is_finite());
            let constant = mean_of(&points, |(x, y)| y - x);
            Shape::Points(points.iter().map(|(x, y)| (x + constant, *y)).collect(), marker).named(colour, name)
        };
        let (least, most) = extent(found.clusters.iter().map(measured)).unwrap_or_default();
        let diagonal = Shape::Line(vec![(least - 1.0, least - 1.0), (most + 1.0, most + 1.0)], Stroke::Dashed);
        Panel::new(Axis::linear("predicted −log mass"), Axis::linear("measured −log mass"))
            .titled(title)
            .with([diagonal.named(GUIDE, ("exact", "no error"))])
            .with(kinds[..count].iter().map(series))
    };
    let panels: [(&str, Term, usize); 2] = [("posterior", |terms| terms.posterior, 3), ("SGD", |terms| terms.sgd, 2)];
    let caption = "Each cluster's −log mass against its prediction, whose constant is fitted. If the LLC helps, the dots lie nearer to the line than the rings.";
    Figure::new("llc_and_mass", caption, panels.map(panel).into())
}
