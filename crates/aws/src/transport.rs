//! The HTTP client that services and credential providers share, and its timeouts.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_types::timeout::TimeoutConfig;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(3100);
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(12);
/// Bounds a call with all its retries.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(ATTEMPT_TIMEOUT)
        .operation_timeout(CALL_TIMEOUT)
        .build()
}

#[derive(Debug, Clone)]
pub(crate) struct Transport {
    proxy: ProxyConfig,
    pool: Arc<OnceLock<SharedHttpConnector>>,
}

impl Transport {
    pub(crate) fn new(proxy: ProxyConfig) -> Self {
        Self { proxy, pool: Arc::default() }
    }

    /// The shared connections. The first use loads the root certificates.
    pub(crate) fn pool(&self) -> &SharedHttpConnector {
        self.pool
            .get_or_init(|| self.connector(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build()))
    }

    pub(crate) fn client(&self) -> SharedHttpClient {
        let transport = self.clone();
        http_client_fn(move |settings, _| match settings.connect_timeout() {
            None | Some(CONNECT_TIMEOUT) => transport.pool().clone(),
            // The metadata providers give up sooner, which keeps "no credentials" quick on a laptop.
            Some(_) => transport.connector(settings.clone()),
        })
    }

    fn connector(&self, settings: HttpConnectorSettings) -> SharedHttpConnector {
        let connector = Connector::builder()
            .connector_settings(settings)
            .proxy_config(self.proxy.clone())
            .tls_provider(Provider::Rustls(CryptoMode::Ring));
        SharedHttpConnector::new(connector.build())
    }
}
