//! Lake Formation: principals that it cannot see yet.

use super::Cloud;
use crate::ApiError;
use crate::wire::{Answer, Request, text};

pub async fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    let principal = text(&request.params["Principal"]["DataLakePrincipalIdentifier"]);
    let in_iam = principal.contains(":role/") || principal.contains(":user/");
    if request.action == "GrantPermissions" && in_iam && !cloud.directory.accepts(request, principal) {
        return Err(ApiError::new(400, "InvalidInputException", format!("Invalid principal, arn: {principal}")));
    }
    cloud.pass(request).await
}
