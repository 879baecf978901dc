//! `iamready deploy`: the template that is built in, through a change set, with this program as every function.
//!
//! It keeps no state of its own. Each run starts from what CloudFormation shows, so it can follow any failure.

pub mod boundary;
mod code;
mod escapes;
mod outcome;
mod package;
mod settings;
mod stack;
mod template;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use iamready_aws::{Aws, StackDescription};
use iamready_core::failure::{Failure, Kind};
use iamready_core::report::Status;
use iamready_functions::client::DEFAULT_DEPLOYMENT;

use crate::interrupt::Interrupts;
use crate::login::Login;
use crate::output::{Exit, Output, say};
use crate::text::{Line, Tone};
use boundary::Boundary;
use code::Code;
pub use escapes::escape_from;
use outcome::Outcome;
use settings::Settings;
pub use settings::allows_everything;
use stack::{Proposal, Remedy, Stack};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, clap::Args)]
#[command(after_help = "Example: iamready deploy --parameter LogRetentionDays=30")]
pub struct Args {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Only show the change set, and exit with 4 if it changes anything
    #[arg(long, conflicts_with = "yes")]
    check: bool,
    /// Set a parameter of the template; an upgrade keeps the others. Repeatable
    #[arg(long = "parameter", value_name = "KEY=VALUE", value_parser = template::parameter)]
    parameters: Vec<(String, String)>,
    /// Give an unguarded deployment a role path and a permissions boundary, as a new one gets
    #[arg(long)]
    guarded: bool,
    /// Force no permissions boundary, so that whoever may apply a spec can make an administrator
    #[arg(long, conflicts_with = "guarded")]
    unguarded: bool,
    /// Deploy over a later release
    #[arg(long)]
    allow_downgrade: bool,
    /// The CloudFormation stack to deploy as
    #[arg(long, value_name = "NAME", env = "IAMREADY_DEPLOYMENT", default_value = DEFAULT_DEPLOYMENT)]
    #[arg(value_parser = stack::name)]
    deployment: String,
    /// A versioned bucket of yours for the code [default: iamready-code-ACCOUNT-REGION, made if need be]
    #[arg(long, value_name = "NAME", value_parser = package::bucket_name)]
    bucket: Option<String>,
    /// The Linux iamready of this release that the functions run [default: the one in this package]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    function_binary: Option<PathBuf>,
    /// The longest wait for each operation of CloudFormation
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = iamready_core::clock::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    login: Login,
}

pub async fn run(args: Args, output: Output) -> Exit {
    let mut outcome = Outcome::new(&args.deployment);
    let interrupted = "interrupted; what CloudFormation has begun goes on, and the same command takes it up again";
    let ended = Interrupts::listen().guard(deploy(&args, &mut outcome)).await;
    outcome.conclude(ended.unwrap_or_else(|| Err(Failure::new(Kind::Aborted, interrupted))), output)
}

async fn deploy(args: &Args, outcome: &mut Outcome) -> Result<Status, Failure> {
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    if !(args.yes || args.check || can_ask) {
        let message = "there is no terminal to ask on; pass --yes to deploy, or --check to see the change set";
        return Err(Failure::new(Kind::Usage, message));
    }
    let aws = args.login.aws().await;
    let identity = aws.identity().await?;
    progress(format!(
        "Deploying iamready {VERSION} as {} in {}, {}.",
        args.deployment, identity.account, identity.region
    ));

    let stack = Stack::new(&aws, &args.deployment, args.timeout);
    let mut found = stack.at_rest().await?;
    let mut plan = Plan::new(args, &aws, found.as_ref()).await?;
    if let Some((remedy, stuck)) = found.as_ref().and_then(|found| Some((Remedy::of(found)?, found))) {
        let first = format!("The stack is {}, and must first be {}.", stuck.status, remedy.participle());
        say(&first);
        if args.check {
            outcome.notes.push(first);
            return Ok(Status::Planned);
        }
        confirm(args, "Do that?").await?;
        found = stack.free(remedy).await?;
        plan = Plan::new(args, &aws, found.as_ref()).await?;
    }
    outcome.describe(&plan);

    let template_url = package::upload(&aws, args.bucket.as_deref(), &plan.code).await?;
    let proposal = stack.propose(&template_url, &plan.settings).await?;
    outcome.list(proposal.as_ref(), plan.boundary.as_ref());
    let is_agreed = review(args, outcome, proposal.as_ref(), plan.boundary.as_ref()).await;
    if let Some(proposal) = proposal.as_ref().filter(|_| !matches!(is_agreed, Ok(true))) {
        // Why it was not executed matters more than that it could not be removed.
        let withdrawn = stack.withdraw(proposal).await;
        is_agreed.clone()?;
        withdrawn?;
    }
    if !is_agreed? {
        return Ok(Status::Planned);
    }
    if let Some(proposal) = &proposal {
        found = Some(stack.execute(proposal).await?);
    }
    outcome.outputs = found.map(|stack| stack.outputs).unwrap_or_default();
    Ok(Status::Ready)
}

/// Shows what would change, and says whether to go on. If so, the boundary exists.
async fn review(
    args: &Args,
    outcome: &Outcome,
    proposal: Option<&Proposal>,
    boundary: Option<&Boundary>,
) -> Result<bool, Failure> {
    outcome.preview().into_iter().for_each(say);
    if proposal.is_none() && boundary.is_none() {
        return Ok(true);
    }
    proposal.map(Proposal::spare_the_ledger).transpose()?;
    if args.check {
        return Ok(false);
    }
    confirm(args, "Deploy this?").await?;
    if let Some(boundary) = boundary {
        boundary.create().await?;
    }
    Ok(true)
}

/// All that can be decided, or refused, before anything is written.
struct Plan {
    settings: Settings,
    code: Code,
    /// If it has yet to be made.
    boundary: Option<Boundary>,
}

impl Plan {
    async fn new(args: &Args, aws: &Aws, found: Option<&StackDescription>) -> Result<Self, Failure> {
        let deployed = stack::deployed(args, found)?;
        let own_boundary = boundary::arn(aws.identity().await?, &args.deployment);
        let mut settings = Settings::new(args, deployed.map(|stack| stack.parameters.clone()), &own_boundary)?;
        let code = Code::find(args.function_binary.as_deref(), settings.chosen(code::PARAMETER))?;
        settings.set(code::PARAMETER, code.architecture);
        settings.find_the_ledger(aws).await?;
        let boundary = boundary::missing(aws, &args.deployment, &mut settings).await?;
        Ok(Self { settings, code, boundary })
    }
}

async fn confirm(args: &Args, question: &str) -> Result<(), Failure> {
    if args.yes {
        return Ok(());
    }
    say(Line::new(Tone::Strong, question).and(Tone::Plain, " [y/N]"));
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // On a thread of its own, so that an interrupt does not wait for an answer.
    std::thread::spawn(move || sender.send(io::stdin().lines().next()));
    match receiver.await {
        Ok(Some(Ok(answer))) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Failure::new(Kind::Aborted, "the answer was not yes, so nothing was deployed")),
    }
}

fn progress(text: impl std::fmt::Display) {
    say(Line::new(Tone::Faint, text));
}
