//! Lists of the objects' metadata alone, which pass by the cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cluster, Error, Kind, Request};
use crate::value::{Map, Value, map};

/// A server that cannot leave the rest out sends whole objects.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow)]
    metadata: BTreeMap<&'a str, &'a RawValue>,
}

impl Cluster {
    /// The kinds of one API version, as last discovered.
    pub async fn kinds_of(&self, api_version: &str) -> Result<Vec<Arc<Kind>>, Error> {
        self.discovery.kinds(api_version, None).await
    }

    /// Hands `take` each object whose JSON `is_wanted`, with no field but `metadata`. One may come twice.
    pub async fn list_metadata(
        &self,
        kind: &Kind,
        namespace: &str,
        is_wanted: impl Fn(&str) -> bool,
        take: impl Fn(&Value),
    ) -> Result<(), Error> {
        let request = Request { accept: METADATA_ONLY, ..Request::get(kind.path(namespace)?) };
        let listing = self.transport.list(request, |page| {
            for json in page.items().filter(|json| is_wanted(json)) {
                // `managedFields` is most of the text, and matters only as evidence for our marks.
                let is_marked = json.contains("understudy.dev/owner");
                let fields = serde_json::from_str::<Item<'_>>(json)?.metadata.into_iter();
                let fields = fields.filter(|(name, _)| is_marked || *name != "managedFields");
                let metadata = fields.map(|(name, raw)| Ok((name, Value::from_api_json(raw.get())?)));
                take(&map! { "metadata" => metadata.collect::<Result<Map, Error>>()? }.into());
            }
            Ok(())
        });
        Ok(listing.await?)
    }
}
