//! IAM. Its writes act on the truth, and its reads lag.

mod linked_roles;
mod reads;
mod simulate;
mod stale;
mod writes;

use serde_json::Value;

use super::{Cloud, name_in, paginate};
use crate::ApiError;
use crate::wire::{Answer, Request};

#[derive(Default)]
pub struct State {
    stale: stale::Answers,
    deletions: linked_roles::Deletions,
}

pub async fn handle(cloud: &mut Cloud, request: &Request) -> Answer {
    linked_roles::finish_deletions(cloud).await?;
    let request = &with_true_names(cloud, request);
    let data = match request.action.as_str() {
        "DeleteServiceLinkedRole" => linked_roles::start_deletion(cloud, request)?,
        "GetServiceLinkedRoleDeletionStatus" => linked_roles::deletion_status(cloud, request)?,
        "SimulatePrincipalPolicy" => simulate::simulate(cloud, request).await?,
        action if action.starts_with("Get") || action.starts_with("List") => {
            let mut data = stale::read(cloud, request).await?;
            if let Some(list) = reads::list_of(action) {
                let next = paginate(cloud, request, &mut data, list, "MaxItems", 100);
                (data["IsTruncated"], data["Marker"]) = (next.is_some().into(), next.into());
            }
            data
        }
        _ => write(cloud, request).await?,
    };
    Ok(data.into())
}

/// Performs a write, and keeps the answers that it changes for as long as IAM lags.
pub async fn write(cloud: &mut Cloud, request: &Request) -> Result<Value, ApiError> {
    let before = stale::answers_before(cloud, request).await;
    let mut data = writes::perform(cloud, request).await?;
    stale::remember(cloud, request, before, &data);
    reads::correct(cloud, &mut data);
    Ok(data)
}

/// IAM finds a role or a profile by its name in any case, and moto does not.
fn with_true_names(cloud: &Cloud, request: &Request) -> Request {
    let role = cloud.directory.role_named(request.text("RoleName")).map(|role| ("RoleName", &role.arn));
    let profile = cloud.directory.profiles.get(&request.text("InstanceProfileName").to_lowercase());
    let known = role.into_iter().chain(profile.map(|profile| ("InstanceProfileName", &profile.arn)));
    known.fold(request.clone(), |request, (param, arn)| request.with(param, name_in(arn)))
}

fn no_such_entity(message: String) -> ApiError {
    ApiError::new(404, "NoSuchEntity", message)
}

fn no_such_role(name: &str) -> ApiError {
    no_such_entity(format!("The role with name {name} cannot be found."))
}
