//! From bytes to a [`Spec`](super::Spec), keeping every value's place and spelling on the way.
//!
//! The YAML parser's events become a tree whose scalars are still text. The type of each field then decides what its
//! text means, so `012345678901` keeps its zero and `1.10` its last digit.

mod build;
mod node;
mod typed;

pub(super) use build::tree;
pub(super) use typed::deserialize;

use super::MAX_BYTES;
use super::problem::{Place, Problem};

/// UTF-8, or UTF-16 with a byte order mark; lines come out ending in `\n`.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(too_large("the spec is").at(Place::START));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (at, message) = match (text.find('\0'), text.find(char::REPLACEMENT_CHARACTER)) {
        (Some(at), _) => (at, "a NUL byte, as in a binary file or in UTF-16 without a byte order mark".into()),
        (_, Some(at)) if malformed => (at, format!("the text is not valid {}", encoding.name())),
        _ => return Ok(text),
    };
    Err(Problem::new("", message, "save the spec as UTF-8").at(Place::after(&text[..at])))
}

fn too_large(subject: &str) -> Problem {
    Problem::new("", format!("{subject} larger than the limit of {} KiB", MAX_BYTES / 1024), "split it into stacks")
}
