//! Spec keys as variable names. Roles depend on `ansible-operator`'s exact output, odd cases included.

use std::sync::LazyLock;

use regex::Regex;

const ACRONYMS: [&str; 3] = ["HTTP", "URL", "IP"];

/// The first number of a key such as `ec2m5`, which becomes a word of its own.
static INNER_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("([a-zA-Z])([0-9]+)([a-zA-Z][0-9]+)").expect("the pattern is valid"));

pub fn snake_case(key: &str) -> String {
    let spaced = INNER_NUMBER.replace_all(key, "$1 $2 $3");
    let key = spaced.trim_matches(' ');
    let words = words(&ACRONYMS.into_iter().fold(key.to_owned(), set_apart));
    let leads_with_acronym = ACRONYMS.iter().any(|acronym| acronym.eq_ignore_ascii_case(&words[0]));
    let prefix = if key.starts_with(|c: char| c.is_ascii_uppercase()) && !leads_with_acronym { "_" } else { "" };
    format!("{prefix}{}", words.join("_").to_lowercase())
}

/// Puts underscores around the first `acronym` in `key`, counting a plural `s` as part of it.
fn set_apart(key: String, acronym: &str) -> String {
    let Some((before, after)) = key.split_once(acronym) else { return key };
    let (plural, after) = after.strip_prefix('s').map_or(("", after), |rest| ("S", rest));
    match (before, after) {
        (_, "") => format!("{before}_{acronym}{plural}"),
        ("", _) => format!("{acronym}{plural}_{after}"),
        _ => format!("{before}_{acronym}{plural}_{after}"),
    }
}

/// Splits at separators and where the case flips. There is always at least one word, which may be empty.
fn words(key: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = key.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().filter(|_| !word.is_empty());
        if character.is_ascii_uppercase() && next.is_some_and(char::is_ascii_lowercase) {
            words.push(std::mem::replace(&mut word, character.into()));
        } else if character.is_ascii_lowercase() && next.is_some_and(char::is_ascii_uppercase) {
            word.push(character);
            words.push(std::mem::take(&mut word));
        } else if matches!(character, ' ' | '_' | '-') {
            words.push(std::mem::take(&mut word));
        } else {
            word.push(character);
        }
    }
    words.push(word);
    words
}

#[cfg(test)]
mod tests {
    use super::snake_case;

    #[test]
    fn converts_as_ansible_operator_does() {
        let cases = [
            ("replicaCount", "replica_count"),
            ("Size", "_size"),
            ("myJSONData", "my_json_data"),
            ("userIDs", "user_i_ds"),
            ("aB", "ab"),
            ("xAxis", "x_axis"),
            ("MY_VAR", "_my_var"),
            ("DESCRIPTION", "_descr_ip_tion"),
            ("DATABASE_URL", "_database__url"),
            ("clusterIPs", "cluster_ips"),
            ("URLsOnly", "_urls_only"),
            ("IP", "__ip"),
            ("IPAddress", "ip_address"),
            ("enableIPv6", "enable_ip_v6"),
            ("useHTTPS", "use_http_s"),
            ("HTTP_PROXY", "http__proxy"),
            ("proxyHTTPURL", "proxy_http__url"),
            ("s3BUCKET", "s3bucket"),
            ("sha256Sum", "sha256_sum"),
            ("v1beta1", "v1beta1"),
            ("x509V3", "x_509_v3"),
            ("ec2m5Large", "ec_2_m5_large"),
            ("app.kubernetes.io/managed-by", "app.kubernetes.io/managed_by"),
            ("größeMax", "größe_max"),
            ("  ", ""),
        ];
        for (key, expected) in cases {
            assert_eq!(snake_case(key), expected, "{key}");
        }
    }
}
