use super::*;
use crate::random::Key;
use crate::testing::{folds_of as folds, normal_cloud as cloud, test_of_shifted_normals as test};

#[test]
fn copies_neither_pass_for_a_difference_nor_narrow_the_interval() {
    let stream = &mut Key::new("test").stream();
    let sample = cloud(400, 0.0, stream);
    let reference = cloud(120, 0.0, stream);
    let bounds = [1, 8].map(|copies| Bound::cross_fitted([&folds(&sample, 1), &folds(&reference, copies)], 0));
    let [once, often] = bounds.map(|bound| bound.total_variation().high() - bound.total_variation().value);
    // Counted as independent, the copies would halve it.
    assert!(bounds.iter().all(|bound| bound.total_variation().low() == 0.0) && often > 0.75 * once, "{bounds:?}");
}

#[test]
fn yes_needs_enough_draws_and_no_does_not() {
    let few = test(150, 0.0);
    let enough = test(400, 0.0);
    let near = test(400, 1.1);
    assert_eq!(
        [few.answer(150), enough.answer(400), near.answer(400)],
        [Answer::Undecided, Answer::Yes, Answer::Undecided]
    );
    assert_eq!(test(20, 30.0).answer(20), Answer::No);
}
