//! The clients of S3, Google Cloud Storage and Azure. Each takes its endpoint and credentials from its usual variables.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::MultipartStore;
use object_store::{BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig};

use super::tls::Connector;

/// One request carries at most one chunk, so this is enough for a slow link.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(4 * 60);
/// How long after its first attempt a request is still repeated, with the same signature.
const RETRY_TIMEOUT: Duration = Duration::from_secs(13 * 60);
// A request that timed out must have time left for more attempts, and S3 accepts a signature for 15 minutes.
const _: () = assert!(RETRY_TIMEOUT.as_secs() > 3 * REQUEST_TIMEOUT.as_secs() && RETRY_TIMEOUT.as_secs() < 15 * 60);

/// One client, by its two interfaces.
pub fn connect(scheme: &str, bucket: &str) -> Result<(Arc<dyn ObjectStore>, Arc<dyn MultipartStore>)> {
    fn both(client: impl ObjectStore + MultipartStore) -> (Arc<dyn ObjectStore>, Arc<dyn MultipartStore>) {
        let client = Arc::new(client);
        (client.clone(), client)
    }
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(250), max_backoff: Duration::from_secs(10), base: 3.0 };
    let retry = RetryConfig { backoff, max_retries: 8, retry_timeout: RETRY_TIMEOUT };
    let timeout = |variable| env::var(variable).unwrap_or_else(|_| format!("{}s", REQUEST_TIMEOUT.as_secs()));
    Ok(match scheme {
        "s3" => {
            let mut builder = AmazonS3Builder::from_env();
            // A bucket with Object Lock refuses an upload that has no checksum.
            if builder.get_config_value(&AmazonS3ConfigKey::Checksum).is_none() {
                builder = builder.with_checksum_algorithm(Checksum::SHA256);
            }
            // Plain HTTP is used only if the user's own endpoint asks for it.
            let builder = builder.with_bucket_name(bucket).with_allow_http(true).with_http_connector(Connector);
            let builder =
                builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), timeout("AWS_TIMEOUT"));
            both(builder.with_retry(retry).build()?)
        }
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).with_http_connector(Connector);
            let builder =
                builder.with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), timeout("GOOGLE_TIMEOUT"));
            both(builder.with_retry(retry).build()?)
        }
        "az" => {
            let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket).with_http_connector(Connector);
            let has_account = builder.get_config_value(&AzureConfigKey::AccountName).is_some();
            ensure!(
                has_account,
                "Azure needs the storage account's name: set `account`, or AZURE_STORAGE_ACCOUNT_NAME"
            );
            let builder =
                builder.with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), timeout("AZURE_TIMEOUT"));
            both(builder.with_retry(retry).build()?)
        }
        "claim" => bail!("a claim is reachable only from a Pod: mount or copy it, and give the folder's path"),
        _ => bail!("a location is a path, or starts with s3://, gs:// or az://"),
    })
}
