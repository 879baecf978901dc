//! How iamready proves itself to Google.

use google_cloud_auth::credentials::{
    Builder, CacheableResource, Credentials, CredentialsProvider, EntityTag, external_account,
};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap, HeaderValue};
use serde_json::json;

#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    AccessToken(String),
    Federation(Federation),
    ApplicationDefault,
    /// In Lambda with no federation, where default credentials could only come from a metadata server that is not there.
    Unconfigured,
}

/// Workload identity federation: the AWS credentials in the environment are exchanged for a Google token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Federation {
    /// `projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER`.
    pub provider: String,
    /// The service account to act as; without one, the federated identity itself holds the permissions.
    pub service_account: Option<String>,
    /// A server that stands in for Google's token services.
    pub endpoint: Option<String>,
}

impl Login {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        if let Some(provider) = variable("IAMREADY_GCP_PROVIDER") {
            let service_account = variable("IAMREADY_GCP_SERVICE_ACCOUNT");
            Self::Federation(Federation { provider, service_account, endpoint: variable("IAMREADY_GCP_ENDPOINT") })
        } else if let Some(token) = variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
            Self::AccessToken(token)
        } else if variable("AWS_LAMBDA_FUNCTION_NAME").is_some() && variable("GOOGLE_APPLICATION_CREDENTIALS").is_none()
        {
            Self::Unconfigured
        } else {
            Self::ApplicationDefault
        }
    }

    pub(crate) fn credentials(&self) -> Result<Credentials, String> {
        let built = match self {
            Self::AccessToken(token) => Bearer::new(token).map(Credentials::from).map_err(|error| error.to_string()),
            Self::Federation(federation) => {
                external_account::Builder::new(federation.configuration()).build().map_err(|error| error.to_string())
            }
            Self::ApplicationDefault => Builder::default().build().map_err(|error| error.to_string()),
            Self::Unconfigured => Err("this deployment has no Google credentials".into()),
        };
        built.map_err(|why| format!("{why}; {}", self.advice()))
    }

    /// What to do when this login does not work.
    pub(crate) fn advice(&self) -> &'static str {
        match self {
            Self::AccessToken(_) => "put a fresh token in GOOGLE_OAUTH_ACCESS_TOKEN",
            Self::Federation(_) => "check that the workload identity provider admits this AWS role",
            Self::ApplicationDefault => "run `gcloud auth application-default login` or set GOOGLE_OAUTH_ACCESS_TOKEN",
            Self::Unconfigured => "deploy it with the parameter GcpWorkloadIdentityProvider",
        }
    }
}

impl Federation {
    /// It names no metadata address, so the library takes the AWS region and keys from the environment or fails.
    fn configuration(&self) -> serde_json::Value {
        let server = |google| self.endpoint.as_deref().unwrap_or(google).trim_end_matches('/');
        let impersonation = self.service_account.as_ref().map(|account| {
            let server = server("https://iamcredentials.googleapis.com");
            format!("{server}/v1/projects/-/serviceAccounts/{account}:generateAccessToken")
        });
        json!({
            "type": "external_account",
            "audience": format!("//iam.googleapis.com/{}", self.provider),
            "subject_token_type": "urn:ietf:params:aws:token-type:aws4_request",
            "token_url": format!("{}/v1/token", server("https://sts.googleapis.com")),
            "service_account_impersonation_url": impersonation,
            "credential_source": { "environment_id": "aws1" },
        })
    }
}

/// The auth library has no credentials for a token that is already in hand.
#[derive(Debug)]
struct Bearer(HeaderMap);

impl Bearer {
    fn new(token: &str) -> Result<Self, http::header::InvalidHeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
        value.set_sensitive(true);
        Ok(Self(HeaderMap::from_iter([(AUTHORIZATION, value)])))
    }
}

impl CredentialsProvider for Bearer {
    async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data: self.0.clone() })
    }

    async fn universe_domain(&self) -> Option<String> {
        None
    }
}
