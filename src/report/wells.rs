//! The report of the Fokker–Planck study.

use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::{Estimate, logs};
use moonbayes_paper::wells::{CandidateMasses, Convention, Moment, Simulation, Wells, WellsSettings};

use super::table::Cell::{Count, Estimated, Exact, Number, Text};
use super::table::{Table, field};
use super::{Element, Page, command, heading, warnings};
use crate::report::figures::wells as figures;
use crate::text::{name_of, number, yes_or_no};

/// The total variation up to which the lemma is said to hold.
const CLOSE: f64 = 0.02;

/// summary.json.
pub fn json(wells: &Wells) -> serde_json::Value {
    let mut all = serde_json::json!(wells);
    all["warnings"] = serde_json::json!(warnings::wells_warnings(wells));
    all
}

pub fn evolution(moments: &[Moment]) -> Table {
    let row = |moment: &Moment| {
        let whole =
            [("time", moment.time), ("mean", moment.mean), ("variance", moment.variance), ("total", moment.total)];
        let basins = (1..).zip(&moment.basins).map(|(basin, &mass)| field(format!("basin_{basin}"), "", Number(mass)));
        whole.into_iter().map(|(key, value)| field(key, "", Number(value))).chain(basins).collect()
    };
    Table::new("", moments.iter().map(row))
}

fn steady_states(wells: &Wells) -> Table {
    let row = |(basin, &[from, to]): (usize, &[f64; 2])| {
        let place = [
            field("basin", "basin", Count(basin + 1)),
            field("from", "from", Number(from)),
            field("to", "to", Number(to)),
        ];
        let masses =
            Convention::ALL.map(|state| field(name_of(state), name_of(state), Exact(wells.masses_in(state)[basin])));
        place.into_iter().chain(masses).chain([field("shape_tv", "shape TV", Number(wells.shape_tv[basin]))]).collect()
    };
    let caption = "Each basin's mass in the four steady states, and the total variation (TV) between the shapes of `local` and `zero_flux` inside it.";
    Table::new(caption, wells.basins.iter().enumerate().map(row)).saved_as("steady_states")
}

fn particles(wells: &Wells) -> Table {
    let around = |value: f64, error: f64| Estimated(Estimate::normal(value, error));
    let row = |ensemble: &Simulation| {
        vec![
            field("state", "convention", Text(name_of(ensemble.state))),
            field("left_mass", "left basin's mass", around(ensemble.masses[0], ensemble.masses_se[0])),
            field("steady_left_mass", "exact", Exact(wells.masses_in(ensemble.state)[0])),
            field("mean", "mean of w", around(ensemble.mean, ensemble.mean_se)),
            field("steady_mean", "exact", Number(ensemble.steady_mean)),
            field(
                "agrees",
                "agrees",
                Text(if wells.particles_settled { yes_or_no(ensemble.agrees) } else { "not settled".to_owned() }),
            ),
        ]
    };
    Table::new(
        "Langevin particles, with 95% intervals, beside each convention's steady state.",
        wells.particles.iter().map(row),
    )
    .saved_as("particles")
}

fn tempering(wells: &Wells) -> Table {
    let line = |name: String, masses: &[f64], kl, tv| {
        let masses = (1..)
            .zip(masses)
            .map(|(basin, &mass)| field(format!("basin_{basin}"), format!("basin {basin}"), Exact(mass)));
        [field("candidate", "candidate", Text(name)), field("kl", "KL", Number(kl)), field("tv", "TV", Number(tv))]
            .into_iter()
            .chain(masses)
            .collect()
    };
    let exact = line("posterior".to_owned(), &wells.tempering.posterior, f64::NAN, f64::NAN);
    let readings = wells
        .tempering
        .candidates
        .iter()
        .map(|CandidateMasses { candidate, masses, kl, tv }| line(name_of(candidate), masses, *kl, *tv));
    let caption = format!(
        "Each rule on draws from `zero_flux`, against the exact posterior at n = {}. `sgd` is the draws as they are, `reweighted` and `integrated_control` are the controls, and the rest are the rules of tempering. `integrated` takes the steady state to include the prior, as weight decay would make it; here it does not.",
        wells.tempering.n
    );
    Table::new(caption, [exact].into_iter().chain(readings)).saved_as("tempering")
}

/// What the particles showed.
fn particles_sentence(wells: &Wells) -> String {
    let differing = wells.particles.iter().filter(|ensemble| !ensemble.agrees).map(|ensemble| name_of(ensemble.state));
    match &differing.collect::<Vec<_>>()[..] {
        _ if !wells.particles_settled => "Simulated particles had not settled when they stopped, so they neither confirm nor contradict the steady states.".to_owned(),
        [] => "Simulated particles confirm the steady states: under each convention, their masses and mean agree with the exact ones.".to_owned(),
        some => format!("Simulated particles disagree with the steady state of `{}`.", some.join("` and `")),
    }
}

/// The finding and the tables.
pub fn brief(wells: &Wells, settings: &WellsSettings) -> Page {
    let between =
        total_variation(&logs(wells.masses_in(Convention::ZeroFlux)), &logs(wells.masses_in(Convention::Local)));
    let inside = wells.shape_tv.iter().copied().fold(0.0, f64::max);
    let end = wells.at_order(settings.order).last().map(|end| {
        let [start, mean, variance, left] = [wells.start, end.mean, end.variance, end.basins[0]].map(number);
        format!("From w = {start} at order {}, time {} has mean {mean}, variance {variance} and {left} of the mass in the left basin.", settings.order, number(end.time))
    });
    let elements = vec![
        Element::Text(format!(
            "A point w diffuses on {} over the loss L = `{}`, with the diffusion constant D = `{}` and the drift −γ·L′, where γ = {}.",
            settings.domain, settings.loss, settings.diffusion, settings.gamma )),
        Element::Answer(
    match [inside, between].map(|gap| gap <= CLOSE) {
        [true, true] => "The steady state is exp(−γL/D), as the paper's Lemma 3.3 says.",
        [true, false] => "The steady state has the shape exp(−γL/D) inside each basin, but that gives the basins the wrong masses.",
        [false, true] => "exp(−γL/D) gives the basins the right masses, but the wrong shape inside one.",
        [false, false] => "The steady state is not exp(−γL/D), either inside the basins or between them.",
    }.to_owned(),
    format!("In total variation the lemma is off by at most {inside:.4} inside a basin, and by {between:.4} between basins; up to {CLOSE} counts as right."),
),
Element::Text(particles_sentence(wells)),
Element::Text("`zero_flux` is the steady state of the paper's Fokker–Planck equation, and `local` is the lemma's exp(−γL/D). `ito` and `stratonovich` are those of particles \
    whose noise is read in Itô's or in Stratonovich's way. All four agree where D is constant. The order is that of the derivative in time: 1 is ordinary diffusion, and less is slower.".to_owned()),
        Element::Warnings(warnings::wells_warnings(wells)),
        Element::Table(steady_states(wells)),
        Element::Table(particles(wells)),
        Element::Table(tempering(wells)),
        Element::Text(end.unwrap_or_default()),
    ];
    Page::new("Where does the steady state exp(−L/D) hold?", elements)
}

pub fn page(wells: &Wells, settings: &WellsSettings) -> Page {
    let mut page = brief(wells, settings);
    let drawn = [
        figures::landscape,
        figures::densities,
        figures::masses,
        figures::by_step,
        figures::relaxation,
        figures::tempering,
    ];
    page.elements.extend([heading("Figures")].into_iter().chain(drawn.map(|figure| Element::Figure(figure(wells)))));
    let WellsSettings { loss, diffusion, domain, gamma, order, start, time, n } = settings;
    let formulas =
        [("loss", loss), ("diffusion", diffusion), ("domain", domain)].map(|(flag, text)| format!("--{flag}={text}"));
    let numbers = [("gamma", gamma), ("order", order), ("time", time), ("n", n)]
        .into_iter()
        .chain(start.iter().map(|start| ("start", start)));
    let words = ["wells", "DIR"]
        .map(str::to_owned)
        .into_iter()
        .chain(formulas)
        .chain(numbers.map(|(flag, value)| format!("--{flag}={value}")));
    page.elements.extend([heading("To reproduce this"), command(words)]);
    page
}
