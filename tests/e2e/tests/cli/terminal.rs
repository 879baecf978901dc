//! What differs on a terminal.

use std::path::Path;

use iamready_e2e::{Invocation, Outcome, binary, world};

use crate::ROLE;

const IN_A_PTY: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/// All that the terminal shows is in the outcome's stdout.
fn on_a_terminal(args: &[&str], typed: &str) -> Outcome {
    let python = std::env::var_os("IAMREADY_PYTHON").unwrap_or("python3".into());
    Invocation::of(Path::new(&python), &["-c", IN_A_PTY, binary("iamready").to_str().unwrap()])
        .args(args)
        .with(|command| command.envs(world().env()))
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("TERM", "xterm")
        .file("spec.yaml", ROLE.replace("STACK", "attended"))
        .stdin(typed)
        .run()
}

#[test]
fn apply_redraws_in_place_and_destroy_asks_for_the_name() {
    let apply = on_a_terminal(&["apply", "spec.yaml", "--direct"], "");
    let (erase_line, timeline) = ("\u{1b}[2K", '●');
    assert!(apply.exits(0).stdout.contains(erase_line) && apply.stdout.contains(timeline), "{apply}");

    let refused = on_a_terminal(&["destroy", "attended", "--direct"], "yes\n");
    assert!(refused.exits(1).stdout.contains("role/attended-app"), "{refused}");
    assert!(world().role("attended-app").is_some());
    on_a_terminal(&["destroy", "attended", "--direct"], "attended\n").exits(0);
    assert!(world().role("attended-app").is_none());
}

#[test]
fn in_a_pipe_progress_is_plain_lines_on_stderr() {
    let apply = world().iamready(&["apply", "-", "--direct"]).stdin(ROLE.replace("STACK", "piped")).run();
    apply.exits(0).says("] roles.app: created\n");
    assert!(apply.stdout.contains("role/piped-app") && apply.stdout.ends_with(": 1 created.\n"), "{apply}");
    assert!(!format!("{apply}").contains(['\u{1b}', '\r']), "{apply}");
}
