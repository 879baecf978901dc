//! One file for each command, with its `Args` and its `run`.

mod apply;
mod completions;
mod demo;
mod destroy;
mod function;
mod plan;
mod sandbox;
mod status;
mod validate;

use crate::output::{Exit, Output};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check a spec, offline
    Validate(validate::Args),
    /// Show what apply would change, and write nothing
    Plan(plan::Args),
    /// Make the cloud match a spec, and wait until it is ready
    Apply(apply::Args),
    /// Show a stack's last run, and what has drifted since
    Status(status::Args),
    /// Remove what a stack added
    Destroy(destroy::Args),
    /// See the race, and iamready winning it, in a local sandbox
    Demo(demo::Args),
    /// Keep a local sandbox up, and print the environment that points any client at it
    Sandbox(sandbox::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    #[command(hide = true)]
    Function(function::Args),
}

impl Command {
    pub async fn run(self, output: Output) -> Exit {
        match self {
            Self::Validate(args) => validate::run(args, output),
            Self::Plan(args) => plan::run(args, output).await,
            Self::Apply(args) => apply::run(args, output).await,
            Self::Status(args) => status::run(args, output).await,
            Self::Destroy(args) => destroy::run(args, output).await,
            Self::Demo(args) => demo::run(args, output).await,
            Self::Sandbox(args) => sandbox::run(args, output).await,
            Self::Completions(args) => completions::run(args),
            Self::Function(args) => function::run(args).await,
        }
    }
}
