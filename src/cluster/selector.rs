//! Label selectors, from text or from a `LabelSelector`.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::value::{Value, map};

/// The default selects everything. It prints in the server's syntax.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: String,
    /// Empty means any value.
    values: Vec<String>,
    negated: bool,
}

impl Selector {
    /// `None` unless `text` is certainly valid: the server has the last word on the rest.
    pub fn parse(text: &str) -> Option<Selector> {
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        let terms = terms.filter(|_| !text.trim().is_empty());
        terms.map(|term| Requirement::parse(term.trim())).collect::<Option<_>>().map(Selector)
    }

    /// Reads `{matchLabels, matchExpressions}`.
    pub fn from_spec(spec: &Value) -> Result<Selector, String> {
        let labels = spec["matchLabels"].as_map().into_iter().flat_map(|labels| labels.iter());
        let labels = labels.map(|(key, value)| Requirement::new(&key.to_string(), [value.to_string()], false));
        let expressions = spec["matchExpressions"].items().map(Requirement::from_expression);
        labels.chain(expressions).collect::<Result<_, _>>().map(Selector)
    }

    /// As a `LabelSelector`.
    pub fn to_spec(&self) -> Value {
        let expression = |Requirement { key, values, negated }: &Requirement| {
            let operators = if values.is_empty() { ["Exists", "DoesNotExist"] } else { ["In", "NotIn"] };
            map! { "key" => key, "operator" => operators[usize::from(*negated)], "values" => values.clone() }
        };
        map! { "matchExpressions" => self.0.iter().map(expression).collect::<Value>() }.into()
    }

    /// Whether an object's `metadata.labels` qualify.
    pub fn matches(&self, labels: &Value) -> bool {
        self.matches_with(|key| labels[key].as_str())
    }

    pub(super) fn matches_with<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let found = label(key).is_some_and(|value| values.is_empty() || values.iter().any(|one| one == value));
            found != *negated
        })
    }

    /// The labels that every match must have.
    pub(super) fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|requirement| match requirement.values.as_slice() {
            [value] if !requirement.negated => Some((requirement.key.as_str(), value.as_str())),
            _ => None,
        })
    }
}

impl Requirement {
    fn new(key: &str, values: impl IntoIterator<Item = String>, negated: bool) -> Result<Requirement, String> {
        const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{NAME}$")).expect("valid"));
        static VALUE: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^({NAME})?$")).expect("valid"));

        let values: Vec<String> = values.into_iter().collect();
        if !KEY.is_match(key) {
            return Err(format!("{key:?} is not a valid label key"));
        }
        match values.iter().find(|value| !VALUE.is_match(value)) {
            Some(value) => Err(format!("{value:?} is not a valid label value")),
            None => Ok(Requirement { key: key.to_owned(), values, negated }),
        }
    }

    fn parse(term: &str) -> Option<Requirement> {
        let owned = |value: &str| value.trim().to_owned();
        if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = head.trim().split_once(char::is_whitespace)?;
            let negated = match operator.trim() {
                "in" => false,
                "notin" => true,
                _ => return None,
            };
            return Requirement::new(key, set.strip_suffix(')')?.split(',').map(owned), negated).ok();
        }
        let comparison = ["!=", "==", "="].into_iter().find_map(|sign| Some((sign, term.split_once(sign)?)));
        match (comparison, term.strip_prefix('!')) {
            (Some((sign, (key, value))), _) => Requirement::new(key.trim(), [owned(value)], sign == "!=").ok(),
            (None, Some(key)) => Requirement::new(key.trim(), [], true).ok(),
            (None, None) => Requirement::new(term, [], false).ok(),
        }
    }

    fn from_expression(expression: &Value) -> Result<Requirement, String> {
        let values: Vec<String> = expression["values"].items().map(Value::to_string).collect();
        let operator = expression["operator"].as_str().unwrap_or_default();
        let negated = match (operator, values.is_empty()) {
            ("In", false) | ("Exists", true) => false,
            ("NotIn", false) | ("DoesNotExist", true) => true,
            ("In" | "NotIn", true) => return Err(format!("the operator {operator} needs values")),
            ("Exists" | "DoesNotExist", false) => return Err(format!("the operator {operator} takes no values")),
            _ => return Err(format!("{operator:?} is not one of the operators In, NotIn, Exists and DoesNotExist")),
        };
        Requirement::new(expression["key"].as_str().unwrap_or_default(), values, negated)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, values, negated }) in self.0.iter().enumerate() {
            let (comma, not) = (if index > 0 { "," } else { "" }, if *negated { "!" } else { "" });
            match values.as_slice() {
                [] => write!(f, "{comma}{not}{key}")?,
                [value] => write!(f, "{comma}{key}{not}={value}")?,
                _ => write!(f, "{comma}{key} {} ({})", if *negated { "notin" } else { "in" }, values.join(","))?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_the_server_does() {
        let labels = map! { "app" => "shop", "example.com/tier" => "" }.into();
        let selects = |text| Selector::parse(text).expect(text).matches(&labels);
        for text in ["", "app", "app==shop", "app in (a, shop),!x", "x!=1", "x notin (1)", "example.com/tier="] {
            assert!(selects(text), "{text}");
        }
        for text in ["x", "!app", "app != shop", "app=shop,x=1", "app notin (shop,b)", "x="] {
            assert!(!selects(text), "{text}");
        }
    }

    #[test]
    fn doubtful_text_is_left_to_the_server() {
        for text in ["a=b,", "a>1", "a in b", "a=b c", "a in (b", "=b", "a===b"] {
            assert_eq!(Selector::parse(text), None, "{text}");
        }
    }

    #[test]
    fn it_prints_what_it_parsed() {
        let text = "a,!b,c=1,d!=2,e in (1,2),f notin (3,4)";
        assert_eq!(Selector::parse(text).expect("valid").to_string(), text);
    }
}
