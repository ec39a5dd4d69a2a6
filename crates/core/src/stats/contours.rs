//! Level curves on a grid.

use contour::ContourBuilder;

type Path = Vec<(f64, f64)>;

/// The curves where `values` cross zero on an evenly spaced square grid, whose `nodes` run along x and then up y.
pub fn contours(nodes: &[(f64, f64)], values: &[f32]) -> Vec<Path> {
    let side = nodes.len().isqrt();
    let values: Vec<f64> = values.iter().map(|&value| value.into()).collect();
    let lines = ContourBuilder::new(side, side, true).lines(&values, &[0.0]).expect("a value for each node");
    // The crate has node i at i + ½, and closes each curve into a ring by going round outside the nodes.
    let is_inside = |place: f64| (0.5..=side as f64 - 0.5).contains(&place);
    let first = nodes[0];
    let last = nodes[nodes.len() - 1];
    let along = |place: f64, from: f64, to: f64| from + (to - from) * (place - 0.5) / (side - 1) as f64;
    let mut paths = Vec::new();
    for ring in lines[0].geometry() {
        let mut points = ring.0.clone();
        // A ring that leaves the grid is started outside it, so that no curve is cut in two.
        if let Some(outside) = points.iter().position(|point| !(is_inside(point.x) && is_inside(point.y))) {
            points.pop();
            points.rotate_left(outside);
        }
        for curve in points.split(|point| !(is_inside(point.x) && is_inside(point.y))).filter(|curve| curve.len() > 1) {
            paths.push(
                curve.iter().map(|point| (along(point.x, first.0, last.0), along(point.y, first.1, last.1))).collect(),
            );
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_and_a_line_come_out_as_one_path_each() {
        let nodes: Path =
            (0..1600).map(|node| (f64::from(node % 40) / 10.0 - 2.0, f64::from(node / 40) / 10.0 - 2.0)).collect();
        let values: Vec<f32> = nodes.iter().map(|(x, y)| (x.hypot(*y) - 0.95).min(1.55 - x) as f32).collect();
        let mut paths = contours(&nodes, &values);
        paths.sort_by_key(Vec::len);
        let [line, circle] = &paths[..] else { panic!("two paths") };
        assert!(line.len() == 40 && line.iter().all(|(x, _)| (x - 1.55).abs() < 1e-6));
        assert!(circle.iter().all(|(x, y)| (x.hypot(*y) - 0.95).abs() < 0.01));
    }
}
