//! The `url` lookup.

use super::options::{Options, text_terms};
use crate::template::{Error, LookupCall, Outside};
use crate::value::{Map, Value, map};
use crate::{fetch, isolation};

pub fn url(call: &LookupCall<'_>) -> Result<Vec<Value>, Error> {
    let options = Options::of(call)?;
    let mut connection = options.0.clone();
    connection.update(&map! { "url_username" => options.text("username"), "url_password" => options.text("password") });
    let mut items = Vec::new();
    for address in text_terms(call)? {
        call.host.before(Outside::Anything)?;
        let body =
            isolation::block_on(get(call, address, &connection))?.map_err(|error| Error::failed(error.to_string()))?;
        let text = String::from_utf8_lossy(&body);
        if options.flag("split_lines", true) {
            items.extend(text.lines().map(Value::from));
        } else {
            items.push(Value::from(&*text));
        }
    }
    Ok(items)
}

async fn get(call: &LookupCall<'_>, address: &str, connection: &Map) -> Result<Vec<u8>, fetch::Error> {
    fetch::Request::new(address, connection, call.host.work_dir(), |name| std::env::var(name).ok())?.download().await
}
