//! Installs a pinned tool into the cache folder and prints where it is, for scripts.
//!
//! `install terraform` prints its root. `install NAME REQUIREMENTS_FILE` prints a Python environment's `bin`.

use anyhow::{Context, Result, bail};
use iamready_sandbox::terraform::Terraform;
use iamready_sandbox::tools::python_env;

fn main() -> Result<()> {
    let folder = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [name] if name == "terraform" => Terraform::install()?.root().to_owned(),
        [name, file] => {
            let requirements = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
            python_env(name, &requirements.lines().collect::<Vec<_>>())?
        }
        _ => bail!("usage: install terraform | install NAME REQUIREMENTS_FILE"),
    };
    println!("{}", folder.display());
    Ok(())
}
