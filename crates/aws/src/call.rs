//! One SDK call: its log event, and its error as a [`CloudError`].

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};
use aws_types::request_id::RequestId;
use iamready_core::errors::{CloudError, CloudResult, NO_REPLY, NOT_SENT};

/// Awaits a request's `send()`, and logs it without its parameters. `operation` is such as `iam:CreateRole`.
pub async fn call<T: RequestId, E: ProvideErrorMetadata + Error + 'static>(
    operation: &str,
    sent: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> CloudResult<T> {
    let answer = sent.await.map_err(|error| cloud_error(operation, error));
    log(operation, answer.as_ref().map(RequestId::request_id));
    answer
}

/// `None` in place of the error with this code, the service's "not found".
pub fn optional<T>(answer: CloudResult<T>, not_found: &str) -> CloudResult<Option<T>> {
    match answer {
        Err(error) if error.code == not_found => Ok(None),
        other => other.map(Some),
    }
}

/// Unwraps any SDK's error. [`call`] does this and logs it too.
pub fn cloud_error<E: ProvideErrorMetadata + Error + 'static>(
    operation: &str,
    error: SdkError<E, HttpResponse>,
) -> CloudError {
    match &error {
        SdkError::ServiceError(refusal) => refused(operation, refusal.err().meta(), refusal.raw()),
        SdkError::ResponseError(broken) => with_reply(no_reply(operation, &error), broken.raw()),
        SdkError::ConstructionFailure(_) => not_sent(operation, &error),
        SdkError::DispatchFailure(failure) => not_dispatched(operation, failure.as_connector_error(), &error),
        _ => no_reply(operation, &error),
    }
}

pub(crate) fn log(operation: &str, answer: Result<Option<&str>, &CloudError>) {
    match answer {
        Ok(request_id) => tracing::info!(operation, request_id, "call"),
        Err(error) => tracing::info!(operation, request_id = error.request_id, code = error.code, "call"),
    }
}

pub(crate) fn refused(operation: &str, refusal: &ErrorMetadata, reply: &HttpResponse) -> CloudError {
    let status = reply.status();
    let error = match refusal.code() {
        Some(code) => CloudError::new(operation, code, refusal.message().unwrap_or_default()),
        // A success that cannot be read says nothing of what was done.
        None if status.is_success() => CloudError::new(operation, NO_REPLY, "the reply could not be read"),
        None => {
            let message = format!("the endpoint answered HTTP {status}, and not as AWS does; check AWS_ENDPOINT_URL");
            CloudError::new(operation, &format!("Http{status}"), message)
        }
    };
    with_reply(error, reply)
}

fn with_reply(error: CloudError, reply: &HttpResponse) -> CloudError {
    CloudError { status: Some(reply.status().as_u16()), request_id: reply.request_id().map(Into::into), ..error }
}

pub(crate) fn no_reply(operation: &str, error: &(dyn Error + 'static)) -> CloudError {
    CloudError::new(operation, NO_REPLY, format!("the endpoint did not answer: {}", innermost(error)))
}

/// The SDK also files under "dispatch" what fails before the request leaves: credentials, endpoint and signing.
fn not_dispatched(operation: &str, connector: Option<&ConnectorError>, error: &(dyn Error + 'static)) -> CloudError {
    let _ = connector;
    if causes(error).any(|cause| cause.is::<CredentialsError>()) {
        not_sent(operation, error)
    } else {
        no_reply(operation, error)
    }
}

pub(crate) fn not_sent(operation: &str, error: &(dyn Error + 'static)) -> CloudError {
    CloudError::new(operation, NOT_SENT, innermost(error))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn innermost(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
