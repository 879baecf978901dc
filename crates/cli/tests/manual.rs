//! The manual says all that the command has.

use std::collections::BTreeSet;
use std::process::Command;

use iamready_core::failure::Kind;

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Only for what needs no cloud.
fn stdout_of(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_iamready")).args(args).env_clear().output().unwrap();
    assert!(output.status.success(), "{args:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn commands() -> Vec<String> {
    let help = stdout_of(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(String::from).collect()
}

#[test]
fn every_kind_of_failure_has_a_row_and_no_other_has() {
    let schema = schemars::schema_for!(Kind);
    let variants = schema.get("oneOf").and_then(|variants| variants.as_array()).unwrap();
    let names = variants.iter().flat_map(|variant| match variant["enum"].as_array() {
        Some(names) => names.iter().collect(),
        None => vec![&variant["const"]],
    });
    let kinds: BTreeSet<_> = names.map(|name| name.as_str().unwrap()).collect();
    let page = page("errors.md");
    let rows: BTreeSet<_> =
        page.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0)).collect();
    assert_eq!(rows, kinds);
}

#[test]
fn every_command_and_flag_is_in_the_manual() {
    let (page, commands) = (page("cli.md"), commands());
    assert!(commands.contains(&"apply".into()) && !commands.contains(&"function".into()), "{commands:?}");
    for command in commands {
        assert!(page.contains(&format!("iamready {command}")), "docs/cli.md lacks {command}");
        // These have a page of their own.
        if ["wait", "measure"].contains(&command.as_str()) {
            continue;
        }
        let help = stdout_of(&[&command, "-h"]);
        for flag in help.split(|c: char| c != '-' && !c.is_ascii_lowercase()).filter(|word| word.starts_with("--")) {
            assert!(page.contains(flag), "docs/cli.md lacks {command} {flag}");
        }
    }
}

#[test]
fn each_shell_completes_the_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(stdout_of(&["completions", shell]).contains("allow-destroy"), "{shell}");
    }
}
