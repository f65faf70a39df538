//! JMESPath over our values, for `json_query`. Where Python's `jmespath` departs from the specification, so do we.

mod evaluate;
mod functions;
mod lexer;
mod parser;
#[cfg(test)]
mod tests;

use super::Error;
use crate::value::Value;

pub fn search(expression: &str, data: &Value) -> Result<Value, Error> {
    let tree = parser::parse(expression)
        .map_err(|problem| Error::failed(format!("invalid JMESPath expression `{expression}`: {problem}")))?;
    evaluate::Evaluator::default()
        .evaluate(&tree, data)
        .map_err(|problem| Error::failed(format!("in the JMESPath expression `{expression}`: {problem}")))
}
