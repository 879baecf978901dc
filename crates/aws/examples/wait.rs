//! Waits until KMS accepts a role: `cargo run -p iamready-aws --example wait -- ROLE_ARN`.

use std::error::Error;

use iamready_core::probe::Consumer;
use iamready_core::probe::wait::Wait;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arn = std::env::args().nth(1).ok_or("give the ARN of a role")?;
    let wait = Wait { consumers: vec![Consumer::Kms], ..Wait::new(arn) };
    let report = iamready_aws::wait_until_ready(&wait).await?;
    for (consumer, accepted) in report.resources.values().flat_map(|role| &role.accepted) {
        println!("{consumer} accepted it after {} ms ({})", accepted.after_ms, accepted.evidence);
    }
    Ok(())
}
