//! `iamready function`: stands in for a function's own binary, so that an installed copy can deploy to the sandbox.

use clap::builder::PossibleValuesParser;
use iamready_functions::BINARIES;

use crate::output::{Exit, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[arg(value_parser = PossibleValuesParser::new(BINARIES))]
    name: String,
}

pub async fn run(args: Args) -> Exit {
    match iamready_functions::serve(&args.name).await {
        Ok(()) => Exit::Success,
        Err(error) => {
            say(format!("error: {error}"));
            Exit::Failed
        }
    }
}
