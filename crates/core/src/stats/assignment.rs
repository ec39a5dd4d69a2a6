//! The linear assignment problem.

use pathfinding::kuhn_munkres::kuhn_munkres_min;
use pathfinding::matrix::Matrix;

/// The solver needs integers, so the costs are scaled to make the largest equal to this.
const RESOLUTION: f64 = 1e14;

/// Assigns a distinct column to each of `count` rows, minimizing the total `cost`. Ties favour assigning row i to
/// column i, and every row gets that column if any cost is not finite.
pub fn best_assignment(count: usize, cost: impl Fn(usize, usize) -> f64) -> Vec<usize> {
    let costs = Matrix::from_fn(count, count, |(row, column)| cost(row, column));
    if !costs.values().all(|cost| cost.is_finite()) {
        return (0..count).collect();
    }
    let largest = costs.values().fold(f64::MIN_POSITIVE, |largest, cost| cost.abs().max(largest));
    let whole = |(row, column)| (costs[(row, column)] / largest * RESOLUTION) as i64 + 2 * i64::from(row != column);
    kuhn_munkres_min(&Matrix::from_fn(count, count, whole)).1
}

#[cfg(test)]
mod tests {
    use super::best_assignment;

    #[test]
    fn a_rotation_is_found_that_no_single_swap_leads_to_and_ties_change_nothing() {
        let costs = [[1.0, 0.0, 9.0], [9.0, 1.0, 0.0], [0.0, 9.0, 1.0]];
        assert_eq!(best_assignment(3, |row, column| costs[row][column]), [1, 2, 0]);
        assert_eq!(best_assignment(3, |_, _| 0.3), [0, 1, 2]);
    }
}
