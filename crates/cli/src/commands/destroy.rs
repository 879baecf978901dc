//! `iamready destroy`.

use std::io::{self, IsTerminal};

use iamready_aws::LedgerAccess;
use iamready_core::failure::{Failure, Kind};
use iamready_core::report::Report;

use crate::backend::{Backend, Target};
use crate::display;
use crate::output::{Exit, Output, say};
use crate::runs::{self, Job};
use crate::text::{Line, Tone};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The spec's `name`
    stack: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Remove what others put on the stack's roles, do not drain its groups, and leave behind what cannot be removed
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> Exit {
    match confirmed_backend(&args).await {
        Ok(backend) => runs::run(&backend, Job::Destroy { stack: args.stack, force: args.force }, output).await,
        Err(failure) => output.fail(&args.stack, failure),
    }
}

async fn confirmed_backend(args: &Args) -> Result<Backend, Failure> {
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    if !args.yes && !can_ask {
        return Err(Failure::new(Kind::Usage, "there is no terminal to ask on; to destroy the stack, pass --yes"));
    }
    // A stack that exists has a ledger, so there is never one to create.
    let backend = args.target.connect(LedgerAccess::Read).await?;
    if !args.yes {
        ask(&backend.last_run(&args.stack).await?)?;
    }
    Ok(backend)
}

fn ask(last_run: &Report) -> Result<(), Failure> {
    let stack = &last_run.stack;
    display::inventory(last_run).into_iter().for_each(say);
    say("This removes what the stack added. What it retains, found there or shares with another stack stays.");
    say(Line::from("To destroy it, type ").and(Tone::Strong, stack).and(Tone::Plain, ":"));
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer) {
        Ok(_) if answer.trim() == stack => Ok(()),
        _ => Err(Failure::new(Kind::Aborted, "that is not the stack's name, so nothing was destroyed")),
    }
}
