//! A setting that lists names, as one line of CSV that may stand in brackets.

pub fn parsed(list: &str) -> Vec<String> {
    let bracketed = list.trim().strip_prefix('[').and_then(|list| list.strip_suffix(']'));
    let line = bracketed.filter(|inner| !inner.contains("],")).unwrap_or(list);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(line.as_bytes());
    // Python prints a list's names in single quotes, and a space before a quote keeps the reader from seeing it.
    let unquoted = |name: &str| {
        let inner = ['\'', '"'].into_iter().find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote));
        inner.unwrap_or(name).to_owned()
    };
    let names = reader.records().flatten().next().unwrap_or_default();
    names.iter().map(unquoted).filter(|name| !name.is_empty()).collect()
}

pub fn written(names: &[String]) -> String {
    let quoted = |name: &String| {
        let is_plain = !name.contains([',', '"', '\n']) && !name.starts_with('[');
        if is_plain { name.clone() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
    };
    names.iter().map(quoted).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(moonbayes_core::testing::seeded(3000))]

    #[test]
    fn a_list_reads_back(names in proptest::collection::vec("[aé,\\[\\]]([aé,\"' \\[\\]\n]{0,3}[aé,\"'\\[\\]])?", 1..4)) {
        proptest::prop_assert_eq!(parsed(&written(&names)), names);
    }
}
