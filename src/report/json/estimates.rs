//! How an [`Estimate`](moonbayes_core::stats::Estimate) is written in the JSON files.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// Writes each estimate as keys side by side: an estimate called `kl` gives `kl`, `kl_interval` and, if it has a
/// standard error, `kl_se`.
///
/// A field that is named `a,b` gives `a` for the values and `b` for the intervals, however deep in it the estimates lie.
pub fn flattened(value: impl Serialize) -> Value {
    flatten(json!(value))
}

/// Writes each estimate as `[value, [low, high]]`.
pub fn paired(value: impl Serialize) -> Value {
    replace_estimates(&json!(value), &|estimate| json!([estimate["value"], estimate["interval"]]))
}

fn is_estimate(value: &Value) -> bool {
    let has_only_its_keys = |fields: &Map<String, Value>| {
        fields.contains_key("interval")
            && fields.keys().all(|key| ["value", "interval", "standard_error"].contains(&&**key))
    };
    value.as_object().is_some_and(has_only_its_keys)
}

fn replace_estimates(value: &Value, replacement: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        _ if is_estimate(value) => replacement(value),
        Value::Array(items) => items.iter().map(|item| replace_estimates(item, replacement)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), replace_estimates(field, replacement))).collect()
        }
        _ => value.clone(),
    }
}

fn flatten(value: Value) -> Value {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.into_iter().map(flatten).collect(),
        other => return other,
    };
    let mut flat = Map::new();
    for (key, field) in fields {
        if let Some((values, intervals)) = key.split_once(',') {
            flat.insert(values.to_owned(), replace_estimates(&field, &|estimate| estimate["value"].clone()));
            flat.insert(intervals.to_owned(), replace_estimates(&field, &|estimate| estimate["interval"].clone()));
        } else if is_estimate(&field) {
            for (part, suffix) in [("value", ""), ("interval", "_interval"), ("standard_error", "_se")] {
                flat.extend(field.get(part).map(|part| (format!("{key}{suffix}"), part.clone())));
            }
        } else {
            flat.insert(key, flatten(field));
        }
    }
    flat.into()
}

#[cfg(test)]
mod tests {
    use moonbayes_core::stats::{Estimate, Interval};

    use super::*;

    #[test]
    fn an_estimate_becomes_its_keys_and_an_undefined_error_keeps_its_key() {
        let kl = Estimate::new(1.0, Interval(0.0, 2.0));
        let nested = json!([{ "kl": kl, "wbic": Estimate::normal(3.0, f64::NAN), "masses,intervals": { "sgd": [kl], "smc": null } }]);
        let expected = json!([{
            "kl": 1.0, "kl_interval": [0.0, 2.0],
            "wbic": 3.0, "wbic_interval": [null, null], "wbic_se": null,
            "masses": { "sgd": [1.0], "smc": null }, "intervals": { "sgd": [[0.0, 2.0]], "smc": null },
        }]);
        assert_eq!(flattened(nested), expected);
        assert_eq!(paired(json!({ "kl": kl })), json!({ "kl": [1.0, [0.0, 2.0]] }));
    }
}
