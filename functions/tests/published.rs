//! The generated files in `docs/` match the types. `UPDATE_DOCS=1` writes them again.

use std::path::Path;

use iamready_functions::api::{openapi, spec_schema};

#[test]
fn the_openapi_document_and_the_spec_s_schema_are_current() {
    for (name, document) in [("openapi.json", openapi()), ("spec.schema.json", spec_schema())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
        let generated = format!("{document:#}\n");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).is_ok_and(|published| published == generated);
        assert!(is_current, "docs/{name} is stale: run `UPDATE_DOCS=1 cargo test --workspace --test published`");
    }
}
