//! JMESPath over our values, for `json_query`.

use super::Error;
use crate::value::Value;

pub fn search(_expression: &str, _data: &Value) -> Result<Value, Error> {
    todo!()
}
