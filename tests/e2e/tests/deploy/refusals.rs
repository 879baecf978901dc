//! What is refused before anything is written.

use std::fs;
use std::path::Path;

use iamready_e2e::{policy_file, world};
use serde_json::json;

use crate::{assert_fails, code, compile, deploy, iamready, launcher, stack};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn a_binary_that_lambda_could_not_run_as_this_release_is_refused() {
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("future.map"), "GLIBC_2.39 { global: *; };").unwrap();
    let library =
        compile("future.so", "int puts(const char *it) { return 0; }", &["-shared", "-Wl,--version-script=future.map"]);
    let other = if cfg!(target_arch = "aarch64") { "Architecture=x86_64" } else { "Architecture=arm64" };
    for (binary, words) in [
        ("missing".into(), "No such file"),
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"), "not a 64-bit Linux program"),
        (launcher("older", "0.0.1", &[]), "it is not iamready"),
        (launcher("too-new", VERSION, &[library.to_str().unwrap()]), "needs glibc 2.39"),
        (launcher("elsewhere", VERSION, &["-Wl,--dynamic-linker=/nix/ld.so"]), "the loader /nix/ld.so"),
        (code().into(), ", and Architecture is"),
    ] {
        let flags = ["deploy", "--yes", "--parameter", other, "--function-binary", binary.to_str().unwrap()];
        assert_fails(&iamready("unfit", &flags).run(), 2, "Usage", words);
    }
    let own = iamready("unfit", &["deploy", "--yes", "--parameter", other]).run();
    assert_fails(&own, 2, "Usage", "has a Linux build only for");
    assert!(stack("unfit").is_null());
}

#[test]
fn with_no_terminal_and_no_yes_nothing_is_called() {
    assert_fails(&iamready_e2e::iamready(&["deploy", "--json"]).run(), 2, "Usage", "pass --yes");
}

#[test]
fn a_boundary_that_is_missing_or_does_not_cover_this_deployment_is_refused() {
    let missing = "PermissionsBoundaryArn=arn:aws:iam::123456789012:policy/none";
    assert_fails(&deploy("stale", &["--yes", "--parameter", missing]).run(), 1, "UnknownResource", "policy/none");

    let document = policy_file("boundary", &[]);
    let left = json!({ "PolicyName": "stale-boundary", "Path": "/iamready-service/", "PolicyDocument": document });
    world().outsider("iam:CreatePolicy", left);
    assert_fails(&deploy("stale", &["--yes"]).run(), 1, "NameTaken", "table/stale-ledger");
    assert!(stack("stale").is_null());

    let wide =
        json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Action": "lambda:*", "Resource": "*" }] });
    world().outsider("iam:CreatePolicy", json!({ "PolicyName": "wide", "PolicyDocument": wide }));
    let own = "PermissionsBoundaryArn=arn:aws:iam::123456789012:policy/wide";
    deploy("stale", &["--check", "--parameter", own]).run().says("allows lambda:UpdateFunctionCode on the deployment");
}
