//! iamready's project IAM trait on Google's official client.

use iamready_core::cloud::Gcp;

/// Google Cloud's Resource Manager.
pub struct Google {}

impl Google {
    /// Reads nothing and cannot fail: credentials are looked for at the first call.
    pub fn from_env() -> Self {
        Self {}
    }
}

impl Gcp for Google {}
