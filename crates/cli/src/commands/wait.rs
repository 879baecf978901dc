//! `iamready wait`.

use std::sync::Arc;
use std::time::Duration;

use iamready_aws::Aws;
use iamready_core::clock::{Clock, parse_duration};
use iamready_core::failure::{Failure, Kind};
use iamready_core::probe::wait::{DEFAULT_TIMEOUT, Permission, Wait, Waiting};
use iamready_core::probe::{Consumer, DEFAULT_SETTLE, SHORTEST_STREAK};
use iamready_core::report::{Report, Status};
use iamready_gcp::Google;

use crate::display::Progress;
use crate::interrupt::Interrupts;
use crate::output::{Exit, Output, say};
use crate::text::{self, Line, Tone};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ARN of a role or an instance profile
    arn: String,
    /// Who must accept it: iam, kms, autoscaling, ec2, lambda, sts, lakeformation [default: by its kind and trust]
    #[arg(long = "for", value_name = "CONSUMERS", value_delimiter = ',')]
    consumers: Vec<Consumer>,
    /// Also wait until this managed policy shows as attached; may be repeated
    #[arg(long, value_name = "ARN")]
    policy: Vec<String>,
    /// Also wait until IAM's simulator allows the role this action; may be repeated
    #[arg(long, value_name = "ACTION[=RESOURCE]")]
    can: Vec<Permission>,
    /// The role's unique id (AROA...), so that an earlier role of the same name is not taken for it
    #[arg(long, value_name = "ID")]
    role_id: Option<String>,
    /// The longest wait [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// How old the role must be for a consumer that cannot be asked [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    settle: Option<Duration>,
    /// Good answers needed in a row, 200 ms apart; more are needed if they flicker
    #[arg(long, value_name = "N", default_value_t = SHORTEST_STREAK)]
    streak: u32,
}

pub async fn run(args: Args, output: Output) -> Exit {
    let wait = Wait {
        // A line read from a file or from another command may still have its ending.
        arn: args.arn.trim().into(),
        consumers: args.consumers,
        policies: args.policy,
        permissions: args.can,
        role_id: args.role_id,
        timeout: args.timeout.unwrap_or(DEFAULT_TIMEOUT),
        settle: args.settle.unwrap_or(DEFAULT_SETTLE),
        streak: args.streak,
    };
    if let Err(failure) = wait.check() {
        return output.fail("", failure);
    }
    let (clock, name) = (Clock::System, wait.name().to_owned());
    let mut waiting = Waiting::start(wait, clock);
    let cloud = match Aws::load().await.cloud(Arc::new(Google::from_env())).await {
        Ok(cloud) => cloud,
        Err(error) => return output.fail(&name, error.into()),
    };

    let (mut interrupts, progress) = (Interrupts::listen(), Progress::start(waiting.report(clock)));
    let unfinished = waiting.advance(&cloud, clock, interrupts.next(), &*progress.observer()).await.is_some();
    progress.stop().await;
    let mut report = waiting.report(clock);
    if unfinished {
        (report.status, report.error) = (Status::Failed, Some(Failure::new(Kind::Aborted, "interrupted")));
    }
    evidence(&report).into_iter().for_each(say);
    output.conclude(&report, waiting.ready_arn().map(Line::from).into_iter().collect())
}

/// What was seen, in the order of its coming.
fn evidence(report: &Report) -> Vec<Line> {
    let mut seen = Vec::new();
    for (address, resource) in &report.resources {
        for (consumer, acceptance) in &resource.accepted {
            let detail = address.split_once('.').filter(|(section, _)| *section != "roles").map(|(_, what)| what);
            seen.push((acceptance, consumer, detail.or(acceptance.note.as_deref())));
        }
    }
    seen.sort_by_key(|(acceptance, ..)| acceptance.after_ms);
    let lines = seen.into_iter().map(|(acceptance, consumer, detail)| {
        let row = format!("{consumer:<13} {:>6}  {:<9}  ", text::duration(acceptance.after_ms), acceptance.evidence);
        Line::new(Tone::Good, "✓ ").and(Tone::Plain, row).and(Tone::Faint, detail.unwrap_or_default())
    });
    lines.collect()
}
