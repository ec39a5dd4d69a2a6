//! Which of a table's columns are the features that a run was trained on, going by their names.

use crate::model::data::TableNotes;

/// A name without case, spaces or punctuation, other than what parts two digits or is a sign.
pub fn plain(name: &str) -> String {
    squeezed(name).to_lowercase()
}

fn squeezed(name: &str) -> String {
    let parts = name.split(|letter: char| !letter.is_alphanumeric() && !"+%<>".contains(letter));
    parts.filter(|part| !part.is_empty()).fold(String::new(), |all, part| {
        let parted = all.ends_with(char::is_numeric) && part.starts_with(char::is_numeric);
        all + if parted { "." } else { "" } + part
    })
}

/// A name without the unit in brackets at its end.
pub fn stem(name: &str) -> &str {
    name.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '['])).map_or(name, |(stem, _)| stem)
}

/// Whether the training table had a column of this name that is no feature.
pub fn is_unused(name: &str, notes: &TableNotes) -> bool {
    notes.label.iter().chain(&notes.left_out).any(|unused| unused == name)
        || notes.label.as_ref().is_some_and(|labels| labels.split(',').any(|label| label == name))
}

/// The column of each of the `features`, or none if the `header` says nothing against taking the columns `in_order`.
/// Where a name comes too often, the `spare` columns give way. An error says what is wrong with the names.
pub fn columns(
    features: &[String],
    notes: &TableNotes,
    header: &[String],
    spare: &[usize],
    in_order: &[usize],
) -> Result<Option<Vec<usize>>, &'static str> {
    const AMBIGUOUS: &str = "match in more than one way";
    let forms: [fn(&str) -> String; 5] =
        [str::to_owned, str::to_lowercase, plain, |name| squeezed(stem(name)), |name| plain(stem(name))];
    let (mut found, mut gave_way) = (vec![None; features.len()], false);
    for (step, form) in forms.into_iter().enumerate() {
        let [wanted, offered] = [features, header].map(|names| names.iter().map(|name| form(name)).collect::<Vec<_>>());
        let fits = |feature: usize, column: usize| {
            // `depth (cm)` is `depth`, but not `depth (mm)`.
            let two_units = || [&features[feature], &header[column]].iter().all(|name| stem(name) != *name);
            wanted[feature] == offered[column]
                && !offered[column].is_empty()
                && (step == 0 || !is_unused(&header[column], notes))
                && (step < 3 || !two_units())
        };
        for feature in 0..features.len() {
            let mut free: Vec<usize> =
                (0..header.len()).filter(|&column| fits(feature, column) && !found.contains(&Some(column))).collect();
            let (None, Some(&first)) = (found[feature], free.first()) else { continue };
            let rivals: Vec<usize> =
                (0..features.len()).filter(|&rival| found[rival].is_none() && fits(rival, first)).collect();
            if free.len() > rivals.len() {
                free.retain(|column| !spare.contains(column));
                gave_way = true;
            }
            let repeats = rivals.iter().all(|&rival| features[rival] == features[feature])
                && free.iter().all(|&column| header[column] == header[free[0]]);
            if free.len() != rivals.len() || !repeats {
                return Err(AMBIGUOUS);
            }
            rivals.into_iter().zip(free).for_each(|(rival, column)| found[rival] = Some(column));
        }
    }
    let given: Vec<&str> = in_order.iter().map(|&column| &*header[column]).collect();
    match found.iter().copied().collect::<Option<Vec<usize>>>() {
        // The spare columns were found by their places in the training table, so those must not have changed.
        Some(columns) if gave_way && !columns.is_sorted() => Err(AMBIGUOUS),
        Some(columns) => Ok(Some(columns)),
        None if found.iter().any(Option::is_some) => Err("match only in part"),
        None if given.len() != features.len() => Err("differ in number"),
        // A label called `y` is no reason to doubt `x,y`.
        None if given.iter().any(|name| name.len() > 1 && is_unused(name, notes)) => Err("match only in part"),
        None if suggest_another_order(features, &given) => Err("seem to be in different orders"),
        None => Ok(None),
    }
}

/// Whether some two columns would suit the features better if they were swapped.
fn suggest_another_order(features: &[String], given: &[&str]) -> bool {
    let number = |name: &str| stem(name).replace(|letter: char| !letter.is_ascii_digit(), "").parse::<u64>().ok();
    let [wanted, offered] = [features.iter().map(String::as_str).collect(), given.to_vec()]
        .map(|names: Vec<&str>| names.into_iter().map(|name| (words(name), number(name))).collect::<Vec<_>>());
    let suits = |column: usize, feature: usize| -> f64 {
        let best = |word: &String| wanted[feature].0.iter().map(|other| likeness(word, other)).fold(0.0, f64::max);
        offered[column].0.iter().map(best).sum()
    };
    let rises = |names: &[(_, Option<u64>)], i: usize, j: usize| Some(names[i].1?.cmp(&names[j].1?) as i8);
    let own: Vec<f64> = (0..given.len()).map(|i| suits(i, i)).collect();
    (0..given.len()).flat_map(|j| (0..j).map(move |i| (i, j))).any(|(i, j)| {
        rises(&wanted, i, j).zip(rises(&offered, i, j)).is_some_and(|(one, other)| one * other < 0)
            || suits(i, j) + suits(j, i) > own[i] + own[j] + 1e-9
    })
}

/// The words of `sepal_length` or `SepalLength`, and then all of them as one.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let runs = letters.chunk_by(|a, b| {
        a.is_alphabetic() && (b.is_lowercase() || a.is_uppercase() == b.is_uppercase()) && b.is_alphabetic()
    });
    let words = runs.map(String::from_iter).chain([stem(name).to_owned()]);
    words
        .map(|word| word.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), ""))
        .filter(|word| !word.is_empty())
        .collect()
}

/// From 1 for the same word, through its misspellings, parts and abbreviations, to 0.
fn likeness(one: &str, other: &str) -> f64 {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let mut rest = long.chars();
    let abbreviates = short.chars().next() == long.chars().next() && short.chars().all(|a| rest.any(|b| a == b));
    let spelling = strsim::normalized_damerau_levenshtein(short, long);
    if abbreviates || short.len() > 2 && long.contains(short) || spelling > 0.55 { spelling.max(0.55) } else { 0.0 }
}
