//! The HTTP client that services and credential providers share, and its timeouts.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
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
        self.pool.get_or_init(|| {
            let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
            SharedHttpConnector::new(Marking(self.connector(settings)))
        })
    }

    pub(crate) fn client(&self) -> SharedHttpClient {
        let transport = self.clone();
        http_client_fn(move |settings, _| match settings.connect_timeout() {
            // The metadata providers give up sooner, which keeps "no credentials" quick on a laptop.
            Some(timeout) if timeout < CONNECT_TIMEOUT => {
                SharedHttpConnector::new(transport.connector(settings.clone()))
            }
            _ => transport.pool().clone(),
        })
    }

    fn connector(&self, settings: HttpConnectorSettings) -> Connector {
        Connector::builder()
            .connector_settings(settings)
            .proxy_config(self.proxy.clone())
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build()
    }
}

pub(crate) fn http_url(text: &str) -> Result<http::Uri, &'static str> {
    let uri = text.parse::<http::Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    uri.ok_or("the endpoint is not a URL that starts with http:// or https://")
}

/// Marks each failure of a request that may have left as [`Unanswered`].
#[derive(Debug)]
struct Marking(Connector);

impl HttpConnector for Marking {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let uri = match http_url(request.uri()) {
            Ok(uri) => uri,
            Err(error) => return HttpConnectorFuture::ready(Err(ConnectorError::user(error.into()))),
        };
        let sent = self.0.call(request);
        HttpConnectorFuture::new(async move {
            sent.await.map_err(|source| ConnectorError::io(Box::new(Unanswered { uri, source })))
        })
    }
}

#[derive(Debug)]
pub(crate) struct Unanswered {
    uri: http::Uri,
    source: ConnectorError,
}

impl fmt::Display for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Not the whole URI, which may hold a password or a signature.
        write!(f, "no answer from the endpoint {}", self.uri.host().unwrap_or_default())?;
        self.uri.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl Error for Unanswered {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.source)
    }
}
