//! A ledger item as DynamoDB attributes. These names and types are the ledger's format.

use std::collections::HashMap;
use std::io::{self, Read};
use std::str::FromStr;

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use iamready_core::ledger::{Item, ItemKey};

pub(super) const PARTITION: &str = "pk";
pub(super) const SORT: &str = "sk";
pub(super) const VERSION: &str = "version";
/// In seconds, as TTL requires.
pub(super) const EXPIRES_AT: &str = "expires_at";
const FORMAT: &str = "format";
const BODY: &str = "body";
const BODY_GZ: &str = "body_gz";
/// Up to here a body stays readable in the console.
const LARGEST_PLAIN_BODY: usize = 32 * 1024;

pub(super) type Attributes = HashMap<String, AttributeValue>;

pub(super) fn key(partition: &str, sort: &str) -> Attributes {
    HashMap::from([(PARTITION.into(), text(partition)), (SORT.into(), text(sort))])
}

pub(super) fn text(text: &str) -> AttributeValue {
    AttributeValue::S(text.into())
}

pub(super) fn number(number: u64) -> AttributeValue {
    AttributeValue::N(number.to_string())
}

pub(super) fn encode(item: &Item) -> io::Result<Attributes> {
    let mut attributes = key(&item.key.partition, &item.key.sort);
    attributes.insert(FORMAT.into(), number(item.format.into()));
    attributes.insert(VERSION.into(), number(item.version));
    attributes.extend(item.expires_at.map(|millis| (EXPIRES_AT.into(), number(millis.div_ceil(1000)))));
    if item.body.len() <= LARGEST_PLAIN_BODY {
        attributes.insert(BODY.into(), text(&item.body));
    } else {
        let mut packed = Vec::new();
        GzEncoder::new(item.body.as_bytes(), Compression::default()).read_to_end(&mut packed)?;
        attributes.insert(BODY_GZ.into(), AttributeValue::B(Blob::new(packed)));
    }
    Ok(attributes)
}

/// The error names the item and what is wrong with it.
pub(super) fn decode(mut attributes: Attributes) -> Result<Item, String> {
    let mut part = |name| take_text(&mut attributes, name).unwrap_or_default();
    let key = ItemKey { partition: part(PARTITION), sort: part(SORT) };
    let damaged = |name| format!("the ledger's item {:?} / {:?} has no readable `{name}`", key.partition, key.sort);
    let body = match attributes.remove(BODY_GZ) {
        Some(AttributeValue::B(packed)) => {
            io::read_to_string(GzDecoder::new(packed.as_ref())).map_err(|_| damaged(BODY_GZ))?
        }
        _ => take_text(&mut attributes, BODY).ok_or_else(|| damaged(BODY))?,
    };
    Ok(Item {
        format: parsed(&attributes, FORMAT).ok_or_else(|| damaged(FORMAT))?,
        version: parsed(&attributes, VERSION).ok_or_else(|| damaged(VERSION))?,
        expires_at: parsed(&attributes, EXPIRES_AT).map(|seconds: u64| seconds.saturating_mul(1000)),
        body,
        key,
    })
}

/// No less than DynamoDB counts against its limits: names and values, with a number taken as its digits and a byte.
pub(super) fn size(attributes: &Attributes) -> usize {
    let size = |value: &AttributeValue| match value {
        AttributeValue::S(text) => text.len(),
        AttributeValue::N(digits) => digits.len() + 1,
        AttributeValue::B(bytes) => bytes.as_ref().len(),
        _ => 0,
    };
    attributes.iter().map(|(name, value)| name.len() + size(value)).sum()
}

fn take_text(attributes: &mut Attributes, name: &str) -> Option<String> {
    match attributes.remove(name)? {
        AttributeValue::S(text) => Some(text),
        _ => None,
    }
}

fn parsed<T: FromStr>(attributes: &Attributes, name: &str) -> Option<T> {
    attributes.get(name)?.as_n().ok()?.parse().ok()
}
