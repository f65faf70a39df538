//! Each expected result is that of Python's `jmespath`.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::search;
use crate::value::Value;

fn data() -> Value {
    let text = r#"{"pods": [{"name": "b", "n": 2, "ports": [[80], [443, 53]], "labels": {"z": "1", "a.b": "2"}},
                            {"name": "a", "n": 0}, {"name": "c", "n": 2.5, "ready": true}]}"#;
    Value::from_trusted_json(text).unwrap()
}

#[test]
fn expressions_give_what_python_gives() {
    for (expression, expected) in [
        ("pods[-1].name", r#""c""#),
        ("pods[7]", "null"),
        ("pods[*].ready", "[true]"),
        ("pods[].ports[][]", "[80,443,53]"),
        ("pods[*].ports[*][0]", "[[80,443]]"),
        ("pods[*].name | [0]", r#""b""#),
        ("pods[::-2].name", r#"["c","b"]"#),
        ("pods[1:99].name", r#"["a","c"]"#),
        ("pods[0].ports[1][::-1][0]", "53"),
        ("pods[0].labels.*", r#"["1","2"]"#),
        (r#"pods[0].labels."a.b""#, r#""2""#),
        ("pods[?name == `a`].n", "[0]"),
        ("pods[?n].name", r#"["b","a","c"]"#),
        ("pods[?ready == `1`]", "[]"),
        ("pods[?n > `1` && !ready].name", r#"["b"]"#),
        ("pods[?ready < `1`]", "[]"),
        ("absent.{a: b} || 'it\\'s'", r#""it's""#),
        ("pods[0].[name, {k: n}]", r#"["b",{"k":2}]"#),
        ("[sum(pods[:2].n), sum(pods[].n), avg(`[]`), ceil(pods[2].n)]", "[2,4.5,null,3]"),
        ("sort_by(pods, &name)[].name | join('-', @)", r#""a-b-c""#),
        ("map(&ready, pods)", "[null,null,true]"),
        ("max_by(pods[:2], &length(name)).name", r#""b""#),
        ("keys(merge(pods[1], `{\"x\": 1}`))", r#"["name","n","x"]"#),
        ("[to_string(pods[1]), to_number('1e2'), type(@)]", r#"["{\"name\":\"a\",\"n\":0}",100.0,"object"]"#),
    ] {
        assert_eq!(search(expression, &data()).unwrap().to_compact_json(), expected, "{expression}");
    }
}

#[test]
fn errors_name_their_cause() {
    let doubling = ["[@, @]"; 60].join(" | ");
    for (expression, cause) in [
        ("pods[", "ends too soon"),
        ("pods.[", "ends too soon"),
        ("pods = 1", "offset 5"),
        ("size(pods)", "no function `size`"),
        ("length(absent)", "length(string, array or object)"),
        ("pods[?name > `1`]", "cannot be compared"),
        ("pods[::0]", "cannot be zero"),
        (&"(".repeat(500), "nested deeper"),
        (&["a"; 900].join("|"), "128 levels"),
        (&"a.".repeat(5000), "2000 tokens"),
        (&doubling, "256 MiB"),
    ] {
        let message = search(expression, &data()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn piping_through_the_current_value_changes_nothing() {
    let pieces = ["pods", "n", ".", "[", "]", "[]", "[?", "*", "0", ":", "-1", "`1`", "==", "||", "!", "@", "é", "'"];
    let (mut random, mut valid) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..20_000 {
        let expression: String = (0..random.random_range(1..7)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        if let Ok(result) = search(&expression, &data()) {
            assert_eq!(search(&format!("@ | ({expression}) | @"), &data()).unwrap(), result, "{expression}");
            valid += 1;
        }
    }
    assert!(valid > 500);
}
