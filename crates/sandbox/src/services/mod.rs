//! One module for each service whose answers the proxy changes. A new one is registered in [`handle`].

mod autoscaling;
mod directory;
mod ec2;
mod google;
mod iam;
mod kms;
mod lakeformation;
mod lambda;
mod sts;

use std::sync::Arc;

pub use google::{GOOGLE_TOKEN, GOOGLE_TOKENS, RESOURCE_MANAGER};
use http::Method;
use serde_json::Value;

use crate::ApiError;
use crate::emulator::Upstream;
use crate::proxy::Proxy;
use crate::weather::Weather;
use crate::wire::{Answer, Request};

/// The service of a call that has no signature and no telling path.
pub const UNSIGNED: &str = "unsigned";

pub async fn handle(proxy: &Proxy, request: &Request) -> Answer {
    let cloud = || proxy.cloud.lock();
    match request.service.as_str() {
        "iam" => iam::handle(&mut *cloud().await, request).await,
        "sts" => sts::handle(&mut *cloud().await, request).await,
        "kms" => kms::handle(&mut *cloud().await, request).await,
        "ec2" => ec2::handle(&mut *cloud().await, request).await,
        "autoscaling" => autoscaling::handle(&mut *cloud().await, request).await,
        "lakeformation" => lakeformation::handle(&mut *cloud().await, request).await,
        "glue" => lakeformation::glue(&mut *cloud().await, request).await,
        RESOURCE_MANAGER | GOOGLE_TOKENS => google::handle(&mut *cloud().await, request),
        "ssm" => cloud().await.pass(request).await,
        service => {
            if service == "lambda" {
                lambda::check(&*cloud().await, request)?;
            }
            let absent = || ApiError::unsupported(format!("{service} needs ministack, which this sandbox left out"));
            proxy.ministack.as_ref().ok_or_else(absent)?.send(request).await
        }
    }
}

/// The service of a call without a SigV4 header.
pub fn unsigned_service(path: &str) -> &'static str {
    if path.starts_with("/_aws/execute-api/") { "execute-api" } else { google::service(path).unwrap_or(UNSIGNED) }
}

/// The action of a call that names it by method and path.
pub fn rest_action(service: &str, method: &Method, path: &str) -> String {
    // A presigned URL's query holds credentials.
    let path = path.split('?').next().unwrap_or(path);
    let known = match service {
        "lambda" => lambda::action(method, path),
        "lakeformation" => path.strip_prefix('/'),
        RESOURCE_MANAGER | GOOGLE_TOKENS => google::action(path),
        _ => None,
    };
    known.map_or_else(|| format!("{method} {path}"), Into::into)
}

/// The reverse of [`rest_action`].
pub fn rest_route(service: &str, action: &str, params: &Value) -> Option<(Method, String)> {
    match service {
        "lambda" => lambda::route(action, params),
        RESOURCE_MANAGER => google::route(action, params),
        _ => Some((Method::POST, format!("/{action}"))),
    }
}

/// moto, and what the proxy remembers beside it.
pub struct Cloud {
    moto: Upstream,
    weather: Arc<Weather>,
    directory: directory::Directory,
    iam: iam::State,
    sts: sts::State,
    kms: kms::State,
    ec2: ec2::State,
    autoscaling: autoscaling::State,
    lakeformation: lakeformation::State,
    google: google::State,
}

impl Cloud {
    pub fn new(moto: Upstream, weather: Arc<Weather>) -> Self {
        Self {
            moto,
            directory: directory::Directory::new(weather.clone()),
            weather,
            iam: Default::default(),
            sts: Default::default(),
            kms: Default::default(),
            ec2: Default::default(),
            autoscaling: Default::default(),
            lakeformation: Default::default(),
            google: Default::default(),
        }
    }

    /// moto's result for `request`, to correct.
    async fn forward(&self, request: &Request) -> Result<Value, ApiError> {
        self.moto.send(request).await?.decode(request)
    }

    /// moto's result for `request`, as it is.
    async fn pass(&self, request: &Request) -> Answer {
        Ok(self.forward(request).await?.into())
    }

    /// moto's result for a call of the proxy's own, in the region of `on_behalf_of`.
    async fn ask(&self, on_behalf_of: &Request, service: &str, action: &str, params: Value) -> Result<Value, ApiError> {
        self.forward(&Request::new(service, action, &on_behalf_of.region, params, true)?).await
    }
}

/// Cuts `data[list]` down to the page that `request` asks for, and returns the next page's marker.
///
/// `limit` names the request's page size, and `default` is the service's own.
fn paginate(
    cloud: &Cloud,
    request: &Request,
    data: &mut Value,
    list: &str,
    limit: &str,
    default: usize,
) -> Option<String> {
    let forced = cloud.weather.faults(request, &request.subject).page_size.unwrap_or(usize::MAX);
    let size = request.number(limit).unwrap_or(default).min(forced).max(1);
    let items = data.get_mut(list)?.as_array_mut()?;
    let start = request.number("Marker").unwrap_or(0).min(items.len());
    items.drain(..start);
    let more = items.len() > size;
    items.truncate(size);
    more.then(|| (start + size).to_string())
}

/// The part of an ARN after its last slash. A bare name is itself.
fn name_in(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}
