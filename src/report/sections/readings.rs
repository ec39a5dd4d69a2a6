//! How many readings of the paper's experiment give its KL, and tables/readings.csv.

use moonbayes_paper::analysis::mass_comparison::readings::{PAPER_KL, Reading};
use moonbayes_paper::tempering::PAPER_XI;

use crate::report::Element;
use crate::report::table::Cell::{Count, Number, Text};
use crate::report::table::{Table, field};
use crate::text::name_of;

pub fn element(readings: &[Reading]) -> Element {
    let row = |reading: &Reading| {
        let cells = [
            ("space", Text(name_of(reading.space))),
            ("k", Count(reading.k)),
            ("rule", Text(name_of(reading.rule))),
            ("posterior", Text(name_of(reading.posterior))),
            ("xi", Number(reading.xi)),
            ("kl", Number(reading.kl)),
            ("kl_control", Number(reading.kl_control)),
            ("coverage", Number(reading.coverage)),
            ("largest_mass", Number(reading.largest_mass)),
        ];
        cells.map(|(key, cell)| field(key, "", cell)).to_vec()
    };
    Element::Download(Table::new(sentence(readings), readings.iter().map(row)).saved_as("readings"))
}

fn sentence(readings: &[Reading]) -> String {
    // Each reading comes twice: at the fitted ξ, and then at the paper's.
    let at_the_papers_xi: Vec<&Reading> = readings.iter().skip(1).step_by(2).collect();
    let reaching: Vec<_> = at_the_papers_xi.iter().filter(|reading| reading.kl <= PAPER_KL).collect();
    format!(
        "The paper's main text leaves open the space, the number of clusters, the rule and the posterior. Of {} such readings at its ξ = {PAPER_XI}, {} reach its KL of {PAPER_KL}, \
         and in {} of those the control does too.",
        at_the_papers_xi.len(),
        reaching.len(),
        reaching.iter().filter(|reading| reading.kl_control <= PAPER_KL).count()
    )
}
