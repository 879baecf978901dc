//! iamready's cloud traits on the official AWS SDKs.
//!
//! [`Aws`] is the way in. Adapters decide nothing: they send a call, follow its pages and translate the answer.

mod call;
mod clients;
mod credentials;
mod ec2;
mod lake;
mod probes;
mod transport;

use std::sync::Arc;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_types::retry::RetryConfig;
use iamready_core::cloud::{Cloud, Gcp};
use iamready_core::errors::{CloudError, CloudResult, NOT_SENT};
use iamready_core::failure::{Failure, Kind};
use iamready_core::ledger::Store;

pub use call::{call, cloud_error, optional};
pub use clients::Clients;
pub use ec2::Ec2;

use credentials::Keyring;
use transport::Transport;

const DEFAULT_TABLE: &str = "iamready-ledger";

/// How a caller reaches the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LedgerAccess {
    /// The table in its home region. A missing one is empty, and nothing is created.
    Read,
    /// The table in its home region. The table and the pointer to its home are created if they are missing.
    Create,
    /// The table in the caller's own region, with no call to find it.
    Deployed,
}

/// Settings, credentials and one connection pool. Clones share them.
#[derive(Debug, Clone)]
pub struct Aws {
    config: Arc<SdkConfig>,
    transport: Transport,
    keyring: Keyring,
    table: String,
}

impl Aws {
    /// Reads the SDK's usual chain of settings, and the ledger's table name from `IAMREADY_LEDGER`.
    pub async fn load() -> Self {
        let transport = Transport::new(ProxyConfig::from_env());
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(transport.client())
            .timeout_config(transport::timeouts());
        let aws = Self::new(loader.load().await, transport);
        match std::env::var("IAMREADY_LEDGER") {
            Ok(table) if !table.is_empty() => aws.with_ledger(table),
            _ => aws,
        }
    }

    /// Sends every call to `endpoint` with dummy credentials, whatever the environment and the profile say.
    pub fn at_endpoint(endpoint: &str, region: &str) -> Self {
        let transport = Transport::new(ProxyConfig::disabled());
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .endpoint_url(endpoint)
            .region(Region::new(region.to_owned()))
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "dummy")))
            .http_client(transport.client())
            .timeout_config(transport::timeouts());
        Self::new(config.build(), transport)
    }

    fn new(config: SdkConfig, transport: Transport) -> Self {
        let keyring = Keyring::new(config.credentials_provider());
        let config = config
            .into_builder()
            .credentials_provider(SharedCredentialsProvider::new(keyring.clone()))
            .retry_config(RetryConfig::disabled());
        Self { config: Arc::new(config.build()), transport, keyring, table: DEFAULT_TABLE.into() }
    }

    /// Names the ledger's table.
    pub fn with_ledger(self, table: impl Into<String>) -> Self {
        Self { table: table.into(), ..self }
    }

    /// The name of the ledger's table.
    pub fn ledger_table(&self) -> &str {
        &self.table
    }

    /// For another service's client, which then has the shared connections and timeouts, and never retries.
    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    /// The cloud as the caller sees it. The first use asks STS who that is.
    pub async fn cloud(&self, _gcp: Arc<dyn Gcp>) -> CloudResult<Cloud> {
        let _ = (probes::AwsProbes::new(self), lake::AwsLake::new(self));
        Err(CloudError::new("sts:GetCallerIdentity", NOT_SENT, "the adapters are not built yet"))
    }

    pub async fn ledger(&self, _access: LedgerAccess) -> Result<Arc<dyn Store>, Failure> {
        Err(Failure::new(Kind::Internal, "the ledger is not built yet"))
    }

    /// Makes this region the ledger's home if it has none, and refuses if its home is another.
    pub async fn claim_ledger_home(&self) -> Result<(), Failure> {
        Err(Failure::new(Kind::Internal, "the ledger is not built yet"))
    }
}
