//! The file that `plan --out` writes and `apply --plan` reads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use iamready_core::failure::{Failure, Kind};
use iamready_core::kinds;
use iamready_core::report::Report;
use serde::{Deserialize, Serialize};

use crate::input::LoadedSpec;
use crate::text;

const FORMAT: u32 = 1;
/// Lambda answers with at most 6 MB, and the file indents that.
const MAX_BYTES: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
struct SavedPlan {
    iamready_plan: u32,
    token: String,
    /// As text, with its variables' values, so that the apply needs no other file.
    spec: String,
    /// For whoever reviews the file. An apply goes by the token.
    #[serde(skip_deserializing)]
    report: Option<Report>,
}

pub fn is_one(bytes: &[u8]) -> bool {
    decode(bytes).is_ok()
}

/// Refuses a path that holds something else, such as the spec.
pub fn check_replaceable(path: &Path) -> Result<(), Failure> {
    match fs::metadata(path).is_ok_and(|it| it.len() > 0) && parse(path).is_err() {
        true => Err(Failure::new(
            Kind::Usage,
            format!("{} exists and is not a saved plan; remove it, or give --out another path", path.display()),
        )),
        false => Ok(()),
    }
}

pub fn write(path: &Path, loaded: &LoadedSpec, token: String, report: &Report) -> Result<(), Failure> {
    let spec = String::from_utf8(loaded.source.clone()).unwrap_or_else(|_| text::compact_json(&loaded.spec));
    let saved = SavedPlan { iamready_plan: FORMAT, token, spec, report: Some(report.clone()) };
    fs::write(path, text::json(&saved) + "\n")
        .map_err(|error| Failure::new(Kind::Usage, format!("cannot write {}: {error}", path.display())))
}

/// The plan's spec and its token.
pub fn read(path: &Path) -> Result<(LoadedSpec, String), Failure> {
    let refuse = |why: String| Failure::new(Kind::Usage, format!("cannot apply {}: {why}", path.display()));
    let SavedPlan { iamready_plan, token, spec: source, .. } = parse(path).map_err(refuse)?;
    if iamready_plan != FORMAT {
        return Err(refuse("another release of iamready saved it; plan again".into()));
    }
    let spec = kinds::parse("its spec", source.as_bytes()).map_err(|error| refuse(error.to_string()))?;
    Ok((LoadedSpec { spec, source: source.into() }, token))
}

fn parse(path: &Path) -> Result<SavedPlan, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    read.map_err(|error: io::Error| error.to_string())?;
    decode(&bytes).map_err(|error| format!("it is not a file that `iamready plan --out` wrote ({error})"))
}

fn decode(bytes: &[u8]) -> serde_json::Result<SavedPlan> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)
}
