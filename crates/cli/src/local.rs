//! The sandbox, with iamready deployed in it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use iamready_core::failure::{Failure, Kind};
use iamready_functions::{BINARIES, STATE_MACHINES, TEMPLATE};
use iamready_sandbox::{Bootstrap, Deployed, Deployment, Options, Sandbox};
use tokio::sync::oneshot;

use crate::output::say;
use crate::text::{Line, Tone};

#[derive(Debug, clap::Args)]
pub struct Functions {
    /// Run the iamready-* binaries in this folder as the functions, not this program
    #[arg(long = "functions", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

impl Functions {
    /// The embedded template, with these functions. Of two values for a parameter, the later wins.
    pub fn deployment(&self, parameters: &[(&str, &str)]) -> Result<Deployment, Failure> {
        let owned = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let binaries = BINARIES.iter().map(|&name| Ok((name.into(), self.bootstrap(name)?))).collect::<Result<_>>();
        Ok(Deployment {
            template: TEMPLATE.into(),
            files: owned(STATE_MACHINES),
            binaries: binaries.map_err(|error| Failure::new(Kind::Usage, format!("{error:#}")))?,
            parameters: owned(parameters),
        })
    }

    fn bootstrap(&self, name: &str) -> Result<Bootstrap> {
        let Some(folder) = &self.folder else {
            let program = std::env::current_exe().context("cannot find this program's own file; pass --functions")?;
            return Ok(Bootstrap { program, args: vec!["function".into(), name.into()] });
        };
        let program = folder.join(name);
        ensure!(program.is_file(), "{} is missing; `cargo build --workspace --bins` builds it", program.display());
        Ok(Bootstrap { program, args: Vec::new() })
    }
}

/// Starts the sandbox and deploys into it. The emulators stop when it is dropped, or when this process ends.
pub async fn start(options: Options, deployment: Option<Deployment>) -> Result<(Sandbox, Option<Deployed>), Failure> {
    let (sender, receiver) = oneshot::channel();
    // The runtime would wait for a blocking task of its own before it let an interrupted process end.
    std::thread::spawn(move || sender.send(start_blocking(options, deployment)).ok());
    let started = receiver.await.context("it crashed").flatten();
    started.map_err(|error| Failure::new(Kind::Internal, format!("the sandbox did not start: {error:#}")))
}

fn start_blocking(options: Options, deployment: Option<Deployment>) -> Result<(Sandbox, Option<Deployed>)> {
    let step = |text: &str| say(Line::new(Tone::Faint, text));
    if !Sandbox::is_installed() {
        let folder = iamready_sandbox::tools::cache_dir()?;
        say(format!("Installing the AWS emulators moto and ministack with pip, once, into {}", folder.display()));
    }
    step("Starting the sandbox on 127.0.0.1. It uses no AWS account and none of your credentials.");
    let sandbox = Sandbox::start(options)?;
    let deployed = deployment.map(|deployment| {
        step(&format!(
            "Deploying template.yaml: {} functions, {} state machines.",
            BINARIES.len(),
            STATE_MACHINES.len()
        ));
        sandbox.deploy(deployment)
    });
    let deployed = deployed.transpose()?;
    Ok((sandbox, deployed))
}
