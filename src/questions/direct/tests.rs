use super::*;
use crate::random::{Key, Stream};

fn cloud(count: usize, shift: f32, stream: &mut Stream) -> Vec<Vec<f32>> {
    (0..count)
        .map(|_| {
            (0..30)
                .map(|i| stream.normal() as f32 * (1.0 + 1.0 / (1.0 + i as f32)) + if i == 0 { shift } else { 0.0 })
                .collect()
        })
        .collect()
}

/// Four folds, with each point there `copies` times.
fn folds(points: &[Vec<f32>], copies: usize) -> Vec<Fold> {
    let fold = |part| {
        Fold::new(points.iter().skip(part).step_by(FOLDS).flat_map(|point| vec![&point[..]; copies]).collect(), 1.0)
    };
    (0..FOLDS).map(fold).collect()
}

fn test(nbeta: f64, solutions: usize, shift: f32) -> TwoSample {
    let stream = &mut Key::new("test").stream();
    let (own, theirs) = (cloud(solutions, shift, stream), cloud(1000, 0.0, stream));
    TwoSample { nbeta, bounds: [Bound::cross_fitted([&folds(&own, 1), &folds(&theirs, 1)], 0); 2], floor: f64::NAN }
}

#[test]
fn copies_neither_pass_for_a_difference_nor_narrow_the_interval() {
    let stream = &mut Key::new("test").stream();
    let (own, theirs) = (cloud(400, 0.0, stream), cloud(120, 0.0, stream));
    let bounds = [1, 8].map(|copies| Bound::cross_fitted([&folds(&own, 1), &folds(&theirs, copies)], 0));
    let [once, often] = bounds.map(|bound| bound.interval().1 - bound.tv());
    // Counted as independent, the copies would halve it.
    assert!(bounds.iter().all(|bound| bound.interval().0 == 0.0) && often > 0.75 * once, "{bounds:?}");
}

#[test]
fn yes_needs_enough_solutions_and_an_undecided_answer_says_how_many() {
    let (few, enough, near) = (test(1.0, 150, 0.0), test(1.0, 400, 0.0), test(1.0, 400, 1.1));
    assert_eq!(
        [few.answer(150), enough.answer(400), near.answer(400)],
        [Answer::Undecided, Answer::Yes, Answer::Undecided]
    );
    assert_eq!(few.need(150, 4), Need::More { solutions: 200, replicates: 4 });
    assert!(matches!(near.need(400, 4), Need::More { solutions: 800.., .. } | Need::Nothing));
    assert_eq!(test(1.0, 20, 30.0).answer(20), Answer::No);
}

#[test]
fn tempered_is_no_only_at_a_match_and_with_no_rung_near() {
    let (far, same, unsure) = (test(1.0, 400, 9.0), test(2.0, 400, 0.0), test(3.0, 100, 0.0));
    let tempered = |matched: Option<&TwoSample>, other: &TwoSample| {
        let found = judge(far.clone(), matched.cloned(), &[far.clone(), other.clone()], 400, 4).1;
        (found.answer, found.test.nbeta, found.need == Some(Need::Colder))
    };
    assert_eq!(tempered(Some(&far), &far), (Answer::No, 1.0, false));
    assert_eq!(tempered(Some(&far), &same), (Answer::Yes, 2.0, false));
    assert_eq!(tempered(None, &far), (Answer::Undecided, 1.0, true));
    assert!(unsure.tv() < THRESHOLD && tempered(Some(&far), &unsure).0 != Answer::No);
}
