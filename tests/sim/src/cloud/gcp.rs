//! Google Cloud, where the caller may see no project.

use async_trait::async_trait;
use iamready_core::cloud::{GET_IAM_POLICY, Gcp, ProjectPolicy, SET_IAM_POLICY};
use iamready_core::errors::CloudResult;

use crate::{Process, State, refusal};

fn denied<T>(_: &mut State) -> CloudResult<T> {
    Err(refusal(403, "PERMISSION_DENIED", "The caller does not have permission"))
}

#[async_trait]
impl Gcp for Process {
    async fn policy(&self, project: &str) -> CloudResult<ProjectPolicy> {
        self.read(GET_IAM_POLICY, project, denied).await
    }

    async fn set_policy(&self, project: &str, _: &ProjectPolicy) -> CloudResult<ProjectPolicy> {
        self.write(SET_IAM_POLICY, project, denied).await
    }
}
