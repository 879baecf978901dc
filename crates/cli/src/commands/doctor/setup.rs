//! The checks of a user's set-up. They only read.

use std::sync::Arc;

use iamready_aws::{Aws, LedgerAccess, TableState};
use iamready_core::cloud::Cloud;
use iamready_core::engine::Engine;
use iamready_core::failure::{Failure, Kind};
use iamready_core::report::Status;
use iamready_gcp::Google;

use super::account::Account;
use super::cleanup;
use super::deployment;
use super::diagnosis::{Check, Diagnosis, Level};
use super::permissions;
use crate::backend::Target;
use crate::text;

/// AWS refuses a signature whose time is further off.
const LARGEST_SKEW_MS: u64 = 5 * 60 * 1000;
const NOTABLE_SKEW_MS: u64 = 60 * 1000;
const STACKS_COUNTED: usize = 100;

/// `None` if AWS cannot be reached at all.
pub async fn examine(aws: &Aws, target: &Target, diagnosis: &mut Diagnosis) -> Option<Account> {
    let cloud = connect(aws, diagnosis).await?;
    let stack = deployment::find(aws, &cloud, target, diagnosis).await;
    let mut account = Account { aws: aws.clone(), cloud, ledger: None, deployment: None };
    let is_direct = target.is_direct() || stack.is_none();
    if let Some(table) = stack.as_ref().and_then(|stack| stack.outputs.get("LedgerTableName")).filter(|_| !is_direct) {
        account.aws = aws.clone().with_ledger(table);
    }
    let home = ledger(&mut account, target, is_direct, diagnosis).await;
    if let Some(stack) = &stack {
        diagnosis.add(deployment::guardrails(&account.cloud, target.deployment(), stack).await);
        let level = if is_direct { Level::Warning } else { Level::Failed };
        let (check, client) = deployment::try_out(aws, target.deployment(), level).await;
        diagnosis.add(check);
        account.deployment = client.filter(|_| !is_direct).map(|client| (target.deployment().into(), client));
    }
    let api = stack.as_ref().and_then(|stack| stack.outputs.get("ApiArn"));
    diagnosis.checks.extend(permissions::simulated(&account, home.as_deref(), api, is_direct).await);
    diagnosis.checks.extend(cleanup::notice(&account).await);
    Some(account)
}

async fn connect(aws: &Aws, diagnosis: &mut Diagnosis) -> Option<Cloud> {
    let Some(region) = aws.config().region() else {
        diagnosis.add(Check::new(Level::Failed, "region", "none is set", "set AWS_REGION, or `region` in the profile"));
        diagnosis.add(Check::new(
            Level::Skipped,
            "credentials",
            "STS cannot be asked without a region",
            "set one, and run this again",
        ));
        return None;
    };
    let endpoint = aws.config().endpoint_url().map(|_| ", through AWS_ENDPOINT_URL or the profile's endpoint");
    diagnosis.add(Check::ok("region", format!("{region}{}", endpoint.unwrap_or_default())));
    let cloud = aws.cloud(Arc::new(Google::from_env())).await;
    diagnosis.add(match &cloud {
        Ok(cloud) if cloud.identity.caller_arn.ends_with(":root") => {
            let advice = "use a role or a user: the root may assume no role, so STS cannot be probed";
            Check::new(Level::Warning, "credentials", &cloud.identity.caller_arn, advice)
        }
        Ok(cloud) => Check::ok("credentials", &cloud.identity.caller_arn),
        Err(error) => {
            let advice = match error.code.as_str() {
                _ if error.message.contains("Signature expired") || error.message.contains("not yet current") => {
                    "set this machine's clock"
                }
                "NoReply" => "check the network, any proxy, and that the region's name is right",
                "NotSent" => "put that right, and run this again",
                _ => "sign in again or renew the access key, and check that the account has enabled this region",
            };
            Check::new(Level::Failed, "credentials", error, advice)
        }
    });
    diagnosis.checks.extend(aws.clock_ahead_ms().map(clock));
    cloud.ok()
}

fn clock(aws_ahead_ms: i64) -> Check {
    let skew = aws_ahead_ms.unsigned_abs();
    let finding = format!("{} {} AWS's", text::duration(skew), if aws_ahead_ms > 0 { "behind" } else { "ahead of" });
    let advice = "turn on time synchronisation: AWS refuses a signature that is five minutes off";
    match skew {
        LARGEST_SKEW_MS.. => Check::new(Level::Failed, "clock", finding, advice),
        NOTABLE_SKEW_MS.. => Check::new(Level::Warning, "clock", finding, advice),
        _ => Check::ok("clock", "within a minute of AWS's"),
    }
}

/// Gives the ledger's home region, if it has one.
async fn ledger(account: &mut Account, target: &Target, is_direct: bool, diagnosis: &mut Diagnosis) -> Option<String> {
    const NAME: &str = "ledger";
    let (aws, mut home) = (&account.aws, None);
    let table = aws.ledger_table();
    let examine = async {
        let state;
        (home, state) = aws.find_ledger().await?;
        let place = format!("{table} in {}", home.as_ref().unwrap_or(&account.cloud.identity.region));
        Ok::<_, Failure>(match (state, &home) {
            (TableState::Missing, None) if is_direct => {
                Check::ok(NAME, format!("there is none yet; the first apply makes {place}"))
            }
            (TableState::Missing, _) => {
                let advice = "restore the table, or if it is not missed let an apply with --direct make a new one";
                Check::new(Level::Failed, NAME, format!("{place} is missing"), advice)
            }
            (TableState::Usable, _) => {
                let store = aws.ledger(LedgerAccess::Read).await?;
                let engine = Engine::new(account.cloud.clone(), store.clone());
                let page = engine.stacks(None, STACKS_COUNTED).await?;
                account.ledger = Some(store);
                let count = text::count(page.iter().filter(|it| it.status != Status::Destroyed).count(), "stack");
                Check::ok(
                    NAME,
                    format!("{place} has {count}{}", if page.len() == STACKS_COUNTED { " or more" } else { "" }),
                )
            }
            _ => {
                let advice = "name another table with IAMREADY_LEDGER, or a deployment's LedgerTableName";
                Check::new(Level::Failed, NAME, format!("{place} has other keys than a ledger's pk and sk"), advice)
            }
        })
    };
    let check = examine.await.unwrap_or_else(|failure| match failure.kind {
        Kind::AccessDenied if !is_direct => {
            Check::new(Level::Skipped, NAME, "the caller may not read it", "nothing, unless you mean to use --direct")
        }
        Kind::AccessDenied if target.is_direct() => {
            Check::new(Level::Failed, NAME, failure, "give the caller the policy direct.json")
        }
        Kind::AccessDenied => {
            let advice = "this caller reaches neither a deployment (see above) nor, as only --direct must, the ledger. \
                          One that uses the API alone needs neither";
            Check::new(Level::Failed, NAME, failure, advice)
        }
        Kind::LedgerFormat => Check::new(Level::Failed, NAME, failure, "upgrade this command"),
        _ => Check::new(Level::Failed, NAME, failure, "put that right, and run this again"),
    });
    diagnosis.add(check);
    home
}

#[test]
fn a_clock_is_noted_from_a_minute_off_and_fails_from_five() {
    let status = |ahead_ms| serde_json::to_value(clock(ahead_ms)).unwrap()["status"].take();
    assert_eq!(
        [59_999, -60_000, 299_999, 300_000, -400_000].map(status),
        ["ok", "warning", "warning", "failed", "failed"]
    );
}
