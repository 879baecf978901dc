//! Lake Formation, where the caller may do nothing.

use async_trait::async_trait;
use iamready_core::cloud::{Lake, LakePermissions, LakeResource};
use iamready_core::errors::CloudResult;

use crate::{Process, State, refusal};

fn denied<T>(_: &mut State) -> CloudResult<T> {
    Err(refusal(400, "AccessDeniedException", "Insufficient Lake Formation permission(s)"))
}

#[async_trait]
impl Lake for Process {
    async fn admins(&self) -> CloudResult<Vec<String>> {
        self.read("lakeformation:GetDataLakeSettings", "", denied).await
    }

    async fn grants(&self, _: &LakeResource) -> CloudResult<Vec<LakePermissions>> {
        self.read("lakeformation:ListPermissions", "", denied).await
    }

    async fn effective(&self, principal: &str, _: &LakeResource) -> CloudResult<Vec<LakePermissions>> {
        self.read("lakeformation:ListPermissions", principal, denied).await
    }

    async fn has_database(&self, _: &str, database: &str) -> CloudResult<bool> {
        self.read("glue:GetDatabase", database, denied).await
    }

    async fn columns(&self, _: &str, _: &str, table: &str) -> CloudResult<Option<Vec<String>>> {
        self.read("glue:GetTable", table, denied).await
    }

    async fn grant(&self, permissions: &LakePermissions) -> CloudResult<()> {
        self.write("lakeformation:GrantPermissions", &permissions.principal, denied).await
    }

    async fn revoke(&self, permissions: &LakePermissions) -> CloudResult<()> {
        self.write("lakeformation:RevokePermissions", &permissions.principal, denied).await
    }
}
