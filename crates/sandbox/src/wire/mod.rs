//! AWS's wire protocols, as far as the proxy reads and writes them.

mod query;
mod reply;
mod request;
mod xml;

pub use reply::{Answer, ApiError, Reply};
pub use request::{FUNCTION_KEY_PREFIX, Protocol, Request};
use serde_json::Value;

/// A list's items. Anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A list's items, to change. Anything else has none.
pub fn items_mut(value: &mut Value) -> &mut [Value] {
    value.as_array_mut().map_or(&mut [], Vec::as_mut_slice)
}

/// A string's text. Anything else is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A fresh id in the form of a UUID.
pub fn new_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
