//! `iamready status`.

use iamready_aws::LedgerAccess;
use iamready_core::engine::RunRef;
use iamready_core::failure::Failure;

use crate::backend::Target;
use crate::interrupt::Interrupts;
use crate::output::{Exit, Output};
use crate::{display, runs};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The spec's `name`
    stack: String,
    /// Exit with 4 if the cloud has drifted
    #[arg(long, conflicts_with_all = ["follow", "run"])]
    check: bool,
    /// Watch the run until it ends, and exit as it did
    #[arg(long)]
    follow: bool,
    /// Show this run, not the last one and the drift
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, output: Output) -> Exit {
    show(&args, output).await.unwrap_or_else(|failure| output.fail(&args.stack, failure))
}

async fn show(args: &Args, output: Output) -> Result<Exit, Failure> {
    let backend = args.target.connect(LedgerAccess::Read).await?;
    let run = match &args.run {
        Some(run) => run.clone(),
        None if args.follow => backend.last_run(&args.stack).await?.run.unwrap_or_default(),
        None => {
            let report = backend.status(&args.stack).await?;
            let drifted = report.drifted == Some(true);
            return Ok(output.conclude(&report, display::status(&report)).or_changes(args.check && drifted));
        }
    };
    let id = RunRef { stack: args.stack.clone(), run };
    Ok(match args.follow {
        true => runs::follow(&backend, &id, &mut Interrupts::listen(), output).await,
        false => runs::conclude(&backend.report(&id).await?, output),
    })
}
