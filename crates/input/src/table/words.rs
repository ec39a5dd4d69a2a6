//! What names and words in a table suggest.

/// Whether a name, in any case, is in a list of words.
pub fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|word| name.eq_ignore_ascii_case(word))
}

/// The words of `patient_id` or `PatientID`.
pub fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let is_one_word =
        |a: &char, b: &char| a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase());
    letters.chunk_by(is_one_word).filter(|run| run[0].is_alphabetic()).map(String::from_iter).collect()
}

/// A name without spaces or punctuation, other than what stands between two digits or is a sign.
pub fn without_punctuation(name: &str) -> String {
    let parts = name.split(|letter: char| !letter.is_alphanumeric() && !"+%<>".contains(letter));
    parts.filter(|part| !part.is_empty()).fold(String::new(), |all, part| {
        let is_between_digits = all.ends_with(char::is_numeric) && part.starts_with(char::is_numeric);
        all + if is_between_digits { "." } else { "" } + part
    })
}

/// A name without the unit in brackets at its end.
pub fn stem(name: &str) -> &str {
    name.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '['])).map_or(name, |(stem, _)| stem)
}

/// A name in lower case, without punctuation or a unit.
pub fn plain(name: &str) -> String {
    without_punctuation(stem(name)).to_lowercase()
}

pub fn is_label_name(name: &str) -> bool {
    is_among(name, "y label labels target class classes outcome response category species type diagnosis group")
}

pub fn is_unit(cell: &str) -> bool {
    let units = "- m mm cm km um nm in ft g kg mg ug lb s ms sec min h hr days yr years l ml k c f deg rad hz khz pa kpa \
        mpa bar psi mmhg mv ma kw kj kcal mol ppm db px m2 cm2 mm2 m3 cm3 usd eur count unit units";
    let has_sign = cell.len() < 10 && cell.contains(['/', '%', '°', '²', '³', '^', 'µ', 'μ', '$', '€', '£']);
    is_among(cell, units) || cell.starts_with(['(', '[']) || has_sign && !is_among(cell, "n/a #n/a")
}
