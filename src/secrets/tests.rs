//! What is masked, and what stays readable.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn masked(values: &[&str], text: &str) -> String {
    let secrets = Secrets::default();
    values.iter().for_each(|value| secrets.add(value.as_bytes()));
    secrets.mask(text).into_owned()
}

#[test]
fn every_spelling_is_hidden() {
    let value = "pä\"ss/w'rd\\1";
    let spellings = [
        value,
        &BASE64_STANDARD.encode(value),
        r#"pä\"ss/w'rd\\1"#,
        r#"p\u00e4\"ss/w'rd\\1"#,
        r#"pä"ss/w\'rd\\1"#,
        "p%C3%A4%22ss/w%27rd%5C1",
    ];
    for spelling in spellings {
        assert_eq!(masked(&[value], &format!("<{spelling}>")), "<********>", "{spelling}");
    }
}

#[test]
fn a_value_is_hidden_at_any_offset_of_a_longer_base64_text() {
    for user in ["a:", "ab:", "abc:"] {
        let encoded = BASE64_STANDARD.encode(format!("{user}correct-horse-battery"));
        assert!(masked(&["correct-horse-battery"], &encoded).replace(MASK, "").len() <= 12, "{user}");
    }
}

#[test]
fn lines_are_hidden_when_indented() {
    let key = "first line of the key\nsecond line of the key\n";
    assert_eq!(
        masked(&[key], "key: |\n  first line of the key\n  second line of the key"),
        "key: |\n  ********\n  ********"
    );
}

#[test]
fn overlapping_values_leave_nothing_between_them() {
    assert_eq!(masked(&["abcdefghij", "ghijklmnop"], "abcdefghijklmnop!"), "********!");
}

#[test]
fn short_values_do_not_eat_other_words() {
    assert_eq!(masked(&["1", "post", " "], "1 post to postgres: MQ=="), "1 ******** to postgres: ********");
}

#[test]
fn values_that_are_added_between_searches_are_all_found() {
    let (secrets, value) = (Secrets::default(), |number: usize| format!("value-{number:04}-of-many"));
    for number in 0..200 {
        secrets.add(value(number).as_bytes());
        assert_eq!(
            secrets.mask(&format!("{} {}", value(number / 2), value(number + 1))),
            format!("{MASK} {}", value(number + 1))
        );
    }
}

#[test]
fn the_projects_paths_stay_readable_and_the_same_word_elsewhere_does_not() {
    assert_eq!(masked(&["secrets"], "src/secrets/absent.rs: user secrets"), "src/secrets/absent.rs: user ********");
    assert_eq!(masked(&["secrets"], "https://example.com/secrets/a"), "https://example.com/********/a");
}

#[test]
fn a_spec_gives_away_no_credential() {
    let spec = "spec: {adminPassword: one-1111, db: {DB_PASS: two-2222, apiKey: three-33, bypass: open-word},
        env: [{name: ACCESS_TOKEN, value: four-444}, {name: MODE, value: open-mode}], passwords: {alice: five-555},
        url: 'postgres://open-user:six-6666@open-host/db', tokenSecretRef: {name: open-name}, passwordLength: 1234,
        jdbc: 'jdbc:x://open-host/db?user=open-user&password=nine-999', dsn: 'x://u:ten/1010@open-host', args: [--token=eleven-1],
        webhookSecret: seven-77, tlsSecret: open-tls, credentials: {username: open-user, value: eight-88}}";
    let secrets = Secrets::of_resource(&crate::yaml::parse(spec).unwrap());
    secrets.note_secret_name("open-tls");
    secrets.note_secret_name("one-1111");
    for hidden in [
        "one-1111", "two-2222", "three-33", "four-444", "five-555", "six-6666", "seven-77", "eight-88", "nine-999",
        "ten/1010", "eleven-1",
    ] {
        assert_eq!(secrets.mask(hidden), MASK, "{hidden}");
    }
    let open = "open-word open-mode open-user open-host open-name open-tls 1234";
    assert_eq!(secrets.mask(open), open);
}

#[test]
fn of_a_list_only_what_a_template_used_is_retained() {
    let secrets = Secrets::default();
    ["looked-at", "never-seen"].iter().for_each(|value| secrets.add_listed(value.as_bytes()));
    secrets.add_derived(&[&BASE64_STANDARD.encode("looked-at").into()], &"looked-at".into(), |_| None);
    assert_eq!(secrets.retained().mask("looked-at never-seen"), "******** never-seen");
}
