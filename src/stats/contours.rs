//! Level curves on a grid.

use std::collections::BTreeMap;

type Path = Vec<(f64, f64)>;

/// The curves where `values` cross zero on a square grid, by marching squares.
pub fn contours(nodes: &[(f64, f64)], values: &[f32]) -> Vec<Path> {
    let side = nodes.len().isqrt();
    // Each crossed edge, named by its two nodes, is linked to the crossed edges of the cells on either side.
    let mut links: BTreeMap<(usize, usize), Vec<(usize, usize)>> = BTreeMap::new();
    for corner in (0..side * (side - 1)).filter(|corner| corner % side + 1 < side) {
        let edges = [(0, 1), (1, side + 1), (side, side + 1), (0, side)].map(|(a, b)| (corner + a, corner + b));
        let crossed: Vec<_> = edges.into_iter().filter(|&(a, b)| (values[a] > 0.0) != (values[b] > 0.0)).collect();
        for &[a, b] in crossed.as_chunks().0 {
            links.entry(a).or_default().push(b);
            links.entry(b).or_default().push(a);
        }
    }
    let crossing = |(a, b): (usize, usize)| {
        let t = f64::from(values[a]) / f64::from(values[a] - values[b]);
        (nodes[a].0 + t * (nodes[b].0 - nodes[a].0), nodes[a].1 + t * (nodes[b].1 - nodes[a].1))
    };
    let mut paths = Vec::new();
    // Open curves are walked from an end; what is left after them is closed.
    while let Some(mut edge) = links.iter().min_by_key(|(_, next)| next.len()).map(|(&edge, _)| edge) {
        let mut path = Path::new();
        while let Some(neighbours) = links.remove(&edge) {
            path.push(crossing(edge));
            edge = neighbours.into_iter().find(|next| links.contains_key(next)).unwrap_or(edge);
        }
        paths.push(path);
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
        let [line, circle] = &contours(&nodes, &values)[..] else { panic!("two paths") };
        assert!(line.len() == 40 && line.iter().all(|(x, _)| (x - 1.55).abs() < 1e-6));
        assert!(circle.iter().all(|(x, y)| (x.hypot(*y) - 0.95).abs() < 0.01));
    }
}
