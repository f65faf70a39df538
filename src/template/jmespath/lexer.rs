//! From an expression's text to tokens.

use crate::template::python::literal::body_length;
use crate::value::Value;

const MAX_TOKENS: usize = 2_000;

/// Where one symbol starts another, the longer comes first.
const SYMBOLS: [&str; 24] = [
    "[]", "[?", "||", "&&", "==", "!=", "<=", ">=", "[", "]", "{", "}", "(", ")", "|", "&", "<", ">", "!", ".", "*",
    "@", ",", ":",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Name(String),
    QuotedName(String),
    Literal(Value),
    Number(i64),
    Symbol(&'static str),
    End,
}

/// Each token with its byte offset.
pub fn tokens(text: &str) -> Result<Vec<(Token, usize)>, String> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        if tokens.len() == MAX_TOKENS {
            return Err(format!("it is longer than the limit of {MAX_TOKENS} tokens"));
        }
        let offset = text.len() - rest.len();
        let (token, length) = first_token(rest).ok_or_else(|| format!("cannot read what starts at offset {offset}"))?;
        tokens.push((token, offset));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn first_token(text: &str) -> Option<(Token, usize)> {
    let run = |more: fn(char) -> bool| &text[..text[1..].find(|c| !more(c)).map_or(text.len(), |end| end + 1)];
    match text.chars().next()? {
        'a'..='z' | 'A'..='Z' | '_' => {
            let name = run(|c| c.is_ascii_alphanumeric() || c == '_');
            Some((Token::Name(name.to_owned()), name.len()))
        }
        '0'..='9' | '-' => {
            let digits = run(|c| c.is_ascii_digit());
            Some((Token::Number(digits.parse().ok()?), digits.len()))
        }
        '"' | '\'' | '`' => {
            let (quote, rest) = text.split_at(1);
            let body = &rest[..body_length(rest, quote)?];
            let token = match quote {
                "\"" => Token::QuotedName(json_string(body)?),
                "'" => Token::Literal(body.replace("\\'", "'").into()),
                _ => Token::Literal(json_literal(&body.replace("\\`", "`"))?),
            };
            Some((token, body.len() + 2))
        }
        _ => SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)).map(|s| (Token::Symbol(s), s.len())),
    }
}

fn json_string(body: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{body}\"")).ok()
}

/// What is not JSON is a string that has lost its quotes: deprecated, and common in roles.
fn json_literal(body: &str) -> Option<Value> {
    Value::from_trusted_json(body).ok().or_else(|| json_string(body.trim_start()).map(Value::from))
}
