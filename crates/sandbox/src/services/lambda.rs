//! Lambda: the checks that come before ministack gets a call.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::Value;

use super::Cloud;
use super::directory::account_of;
use crate::policy::wildcard_match;
use crate::wire::{Request, text};
use crate::{ACCOUNT, ApiError};

/// `*` stands for the function. Longer paths come first.
const ROUTES: [(&str, Method, &str); 9] = [
    ("Invoke", Method::POST, "/2015-03-31/functions/*/invocations"),
    ("GetFunctionConfiguration", Method::GET, "/2015-03-31/functions/*/configuration"),
    ("UpdateFunctionConfiguration", Method::PUT, "/2015-03-31/functions/*/configuration"),
    ("UpdateFunctionCode", Method::PUT, "/2015-03-31/functions/*/code"),
    ("CreateFunction", Method::POST, "/2015-03-31/functions"),
    ("ListFunctions", Method::GET, "/2015-03-31/functions"),
    ("GetFunction", Method::GET, "/2015-03-31/functions/*"),
    ("DeleteFunction", Method::DELETE, "/2015-03-31/functions/*"),
    ("ListTags", Method::GET, "/2017-03-31/tags/*"),
];

pub fn action(method: &Method, path: &str) -> Option<&'static str> {
    let path = path.trim_end_matches('/');
    let fits = |pattern: &str| wildcard_match(pattern, path) && pattern.split('/').count() == path.split('/').count();
    ROUTES.iter().find(|(_, verb, pattern)| verb == method && fits(pattern)).map(|(action, ..)| *action)
}

pub fn route(action: &str, params: &Value) -> Option<(Method, String)> {
    let (_, method, pattern) = ROUTES.into_iter().find(|(name, ..)| *name == action)?;
    Some((method, pattern.replace('*', text(params.get("Resource").unwrap_or(&params["FunctionName"])))))
}

pub fn check(cloud: &Cloud, request: &Request) -> Result<(), ApiError> {
    let ("CreateFunction" | "UpdateFunctionConfiguration", Some(role)) = (request.action.as_str(), request.get("Role"))
    else {
        return Ok(());
    };
    let invalid = |message| Err(ApiError::new(400, "InvalidParameterValueException", message));
    if account_of(role).is_some_and(|account| account != ACCOUNT) {
        return Err(ApiError::new(403, "AccessDeniedException", "Cross-account pass role is not allowed."));
    }
    if cloud.directory.trusts(request, role, &["lambda.amazonaws.com"]) != Some(true) {
        return invalid("The role defined for the function cannot be assumed by Lambda.");
    }
    if let Some(code) = request.params["Code"]["ZipFile"].as_str()
        && !BASE64_STANDARD.decode(code).is_ok_and(|code| zip::ZipArchive::new(Cursor::new(code)).is_ok())
    {
        return invalid("Could not unzip uploaded file. Please check your file, then try to upload again.");
    }
    Ok(())
}
