//! How far the solutions are from the posterior.

use moonbayes_paper::analysis::distance::Distance;

use super::Section;
use super::contrast::differences;
use crate::report::advice::Advisor;
use crate::report::figures::{classifier_test::bound, distance as figures};
use crate::report::table::Cell::{Estimated, Number, Rounded, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold, heading};
use crate::summary::Summary;
use crate::text::two_places;

/// The sentence on the distance that follows the reason for an answer.
pub fn sentence(distance: &Distance) -> String {
    let [floor, prior] = [distance.floor, distance.prior].map(two_places);
    let value = Rounded(distance.distance).shown();
    format!(
        "Their predictions are at an energy distance of {value}, where the sampling floor is {floor} and the prior is at {prior}."
    )
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(distances) = summary.distances() else { return Section::default() };
    let row = |(name, distance): (&str, &Distance)| {
        vec![
            field("from", "from", Text(name.to_owned())),
            field("nbeta", "nβ", Number(distance.nbeta)),
            field("distance", "distance", Estimated(distance.distance)),
            field("floor", "sampling floor", Number(distance.floor)),
            field("prior", "the prior", Number(distance.prior)),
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
                   equal, and about 0.65 for one network at its very centre. The sampling floor and the prior's distance give the scale. A spread ratio under 1 is overconfident.";
    let table = || Element::Table(Table::new(caption, rows()).saved_as("distance"));
    let mut page = vec![heading("How far is SGD from the posterior?"), table()];
    page.extend(summary.classifier_test().and_then(differences).map(Element::Text));
    page.extend([Element::Figure(figures::curves(distances)), fold("The classifier at each temperature")]);
    page.extend(
        summary
            .classifier_test()
            .map(|classifier_test| Element::Figure(bound(classifier_test, summary.overview.nbeta))),
    );
    let tables =
        [table()].into_iter().chain(summary.classifier_test().and_then(differences).map(Element::Text)).collect();
    Section { page, tables, ..Section::default() }
}
