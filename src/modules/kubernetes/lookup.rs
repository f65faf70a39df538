//! The `k8s` lookup.

use super::{connection, definitions};
use crate::cluster::{ObjectRef, Query, Session};
use crate::isolation::block_on;
use crate::modules::{Failure, Services};
use crate::template::{Error, Host, Outside};
use crate::value::{Map, Value, map};

pub fn k8s(host: &dyn Host, _terms: &[Value], options: &Map) -> Result<Value, Error> {
    let definition = definition(host, options)?;
    let text = |defined: &Value, option: &str| {
        [defined, &options[option]]
            .into_iter()
            .find(|value| value.is_truthy())
            .map(Value::to_string)
            .unwrap_or_default()
    };
    let (kind, name) = (text(&definition["kind"], "kind"), text(&definition["metadata"]["name"], "resource_name"));
    host.before(Outside::Cluster { kind: known(&kind), name: known(&name) })?;

    let read = async {
        let session =
            connection::choose(&Services::of(host).cluster, options, &Map::new(), host.work_dir_to_read()).await?;
        if let Some(topic) = options["cluster_info"].as_str() {
            return Ok(vec![cluster_info(&session, topic).await?]);
        }
        if kind.is_empty() {
            return Err(Failure::new("no kind is given: use 'kind', 'resource_definition' or 'src'"));
        }
        let api_version = text(&definition["apiVersion"], "api_version");
        let kind = session.kind(known(&api_version).unwrap_or("v1"), &kind, false).await?;
        let namespace = text(&definition["metadata"]["namespace"], "namespace");
        let [labels, fields] = ["label_selector", "field_selector"].map(|option| text(&Value::Null, option));
        let query = match known(&name) {
            Some(name) => Query::from(&ObjectRef::new(&kind, &namespace, name)),
            None => Query::selecting(&kind, &namespace, &labels, &fields),
        };
        Ok(session.read(&query).await?)
    };
    block_on(read)?.map(Value::from).map_err(|failure| Error::failed(failure.msg))
}

fn known(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// The first object of `resource_definition` or `src`; null without either.
fn definition(host: &dyn Host, options: &Map) -> Result<Value, Error> {
    let source = match options["src"].as_str() {
        Some(src) => {
            host.before(Outside::Files)?;
            let content =
                crate::disk::read(&host.work_dir().join(src)).and_then(|bytes| std::io::read_to_string(&bytes[..]));
            content.map_err(|error| Error::failed(format!("cannot read {src}: {error}")))?.into()
        }
        None => options["resource_definition"].clone(),
    };
    let documents = definitions::documents(&source).map_err(|failure| Error::failed(failure.msg))?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

async fn cluster_info(session: &Session, topic: &str) -> Result<Value, Failure> {
    let cluster = session.cluster().await?;
    let max_age = session.discovery_age();
    match topic {
        "api_groups" => Ok(cluster.groups(max_age).await?.into_iter().map(|group| group.name).collect()),
        "version" => Ok(map! { "kubernetes" => cluster.version(max_age).await? }.into()),
        other => Err(Failure::new(format!("cluster_info must be 'api_groups' or 'version', not {other:?}"))),
    }
}
