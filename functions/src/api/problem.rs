//! The API's errors, as RFC 9457 describes them.

use http::StatusCode;
use iamready_core::failure::{Cause, Failure, Kind};
use iamready_core::spec::{Problem, SpecError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::is_transient;

/// Why a request was refused (RFC 9457).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApiProblem {
    /// The name of the HTTP status.
    pub title: String,
    /// Absent from the gateway's rarer refusals, such as a crash of the function, whose status it does not tell.
    #[serde(default)]
    pub status: u16,
    /// What is wrong and what to do.
    pub detail: String,
    /// Absent when API Gateway itself refused the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The address of the resource at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// Each field or parameter at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Problem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
}

impl ApiProblem {
    pub(super) fn new(status: StatusCode, Failure { resource, kind, message, cause }: Failure) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        Self { title, status: status.as_u16(), detail: message, kind: Some(kind), resource, errors: Vec::new(), cause }
    }

    pub(super) fn bad_field(kind: Kind, field: &str, message: String) -> Self {
        let failure = Failure::new(kind, format!("{field}: {message}"));
        let errors = vec![Problem { field: field.into(), line: None, column: None, message, suggestion: None }];
        Self { errors, ..failure.into() }
    }
}

impl From<Failure> for ApiProblem {
    fn from(failure: Failure) -> Self {
        let status = match failure.kind {
            Kind::InvalidSpec | Kind::Usage => StatusCode::BAD_REQUEST,
            Kind::NotAllowed => StatusCode::FORBIDDEN,
            Kind::UnknownStack | Kind::UnknownRun => StatusCode::NOT_FOUND,
            Kind::RunExists | Kind::WrongAccount | Kind::WrongRegion | Kind::LedgerFormat => StatusCode::CONFLICT,
            _ if failure.kind == Kind::TimedOut || is_transient(&failure) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, failure)
    }
}

impl From<SpecError> for ApiProblem {
    fn from(error: SpecError) -> Self {
        let failure = Failure::new(Kind::InvalidSpec, error.to_string());
        Self { errors: error.problems, ..failure.into() }
    }
}

impl From<ApiProblem> for Failure {
    fn from(ApiProblem { detail, kind, resource, cause, .. }: ApiProblem) -> Self {
        Self { resource, kind: kind.unwrap_or(Kind::Internal), message: detail, cause }
    }
}
