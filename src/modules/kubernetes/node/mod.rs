//! Modules that act on a Node.

pub mod drain;
pub mod taint;

use super::failure::{existing, failed};
use crate::cluster::{ObjectRef, Session};
use crate::modules::{Call, Failure};
use crate::value::Value;

async fn read_node(call: &Call<'_>, session: &Session) -> Result<(ObjectRef, Value), Failure> {
    let node = ObjectRef::new(&session.kind("v1", "Node", true).await?, "", call.args.text("name"));
    let live = existing(session, &node)
        .await
        .map_err(|error| failed(&format!("Failed to retrieve node '{}'", node.name), &error))?;
    Ok((node, live))
}
