//! How far the solutions are from the posterior.

use moonbayes_paper::questions::distance::Distance;

use super::Section;
use super::contrast::differences;
use crate::report::advice::Advisor;
use crate::report::figures::distance as figures;
use crate::report::table::Cell::{Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold, heading};
use crate::summary::Summary;
use crate::text::two_places;

/// For an answer.
pub fn sentence(distance: &Distance) -> String {
    let [value, low, high, floor, prior, spread] = [
        distance.distance.value,
        distance.distance.low(),
        distance.distance.high(),
        distance.floor,
        distance.prior,
        distance.spread_ratio.value,
    ]
    .map(two_places);
    format!(
        "Distance {value} [{low}, {high}], where the floor is {floor} and the prior is at {prior}; spread ratio {spread}."
    )
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(distances) = summary.distances() else { return Section::default() };
    let row = |(name, distance): (&str, &Distance)| {
        vec![
            field("from", "from", Text(name.to_owned())),
            field("nbeta", "nβ", Number(distance.nbeta)),
            field("distance", "distance", Estimated(distance.distance)),
            field("floor", "floor", Number(distance.floor)),
            field("prior", "the prior's", Number(distance.prior)),
            field("spread_ratio", "spread ratio", Estimated(distance.spread_ratio)),
            field(
                "labels",
                if summary.data.noise.is_some() { "" } else { "distance in labels" },
                Estimated(distance.labels),
            ),
        ]
    };
    let rows = || {
        [("posterior", &distances.posterior)]
            .into_iter()
            .chain(distances.tempered.iter().map(|found| ("matched", found)))
            .map(row)
    };
    let caption = "The energy distance between the solutions' predictions and a posterior's, in units of that posterior's spread: 0 only if they are \
                   equal, and about 0.65 for one network at its very centre. The floor is the distance between its halves. A spread ratio under 1 is overconfident.";
    let table = || Element::Table(Table::new(caption, rows()).saved_as("distance"));
    let mut page = vec![heading("How far is it?"), table()];
    page.extend(summary.direct().and_then(differences).map(Element::Text));
    page.extend([fold("At other sample sizes and epochs"), Element::Figure(figures::curves(distances))]);
    Section { page, tables: vec![table()], ..Section::default() }
}
