//! The `SPEC` and `STACK` arguments, and the values of a spec's variables.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use iamready_core::failure::{Failure, Kind};
use iamready_core::kinds::{Spec, check_stack_name, parse_with_variables};
use iamready_core::report::Report;
use iamready_core::spec::{self, SpecError, Variables, Warnings};

use crate::output::{Exit, Output, say_rendered};
use crate::{saved_plan, text};

#[derive(Debug, clap::Args)]
pub struct SpecArg {
    /// A YAML or JSON file, or - for stdin
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath, required = true)]
    path: Option<PathBuf>,
    #[command(flatten)]
    values: Values,
}

#[derive(Debug, clap::Args)]
pub struct StackArg {
    /// The stack's name, or the path of its spec
    #[arg(value_name = "STACK", value_hint = clap::ValueHint::FilePath)]
    stack: String,
    #[command(flatten)]
    values: Values,
}

#[derive(Debug, clap::Args)]
struct Values {
    /// Set one of the spec's vars, whatever a --var-file says; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment, display_order = 80)]
    assignments: Vec<(String, String)>,
    /// Set the spec's vars from a YAML or JSON mapping; may be repeated, and a later file wins
    #[arg(long = "var-file", value_name = "FILE", value_hint = clap::ValueHint::FilePath, display_order = 80)]
    files: Vec<PathBuf>,
}

pub struct LoadedSpec {
    pub spec: Spec,
    /// What a deployment is sent: the spec as it was written, or with the caller's values filled in.
    pub source: Vec<u8>,
}

pub struct NamedStack {
    pub name: String,
    /// If it was named by its spec.
    pub spec: Option<Spec>,
}

impl SpecArg {
    /// Reads and validates the spec. A refusal has been printed when this returns.
    pub fn load(&self, output: Output) -> Result<LoadedSpec, Exit> {
        let (loaded, warnings) = self.values.load(self.path(), output)?;
        if let Some(warnings) = warnings {
            say_rendered(warnings.render(console::colors_enabled_stderr()).trim_end());
        }
        Ok(loaded)
    }

    pub fn into_stack(self) -> StackArg {
        StackArg { stack: self.path().to_string_lossy().into(), values: self.values }
    }

    fn path(&self) -> &Path {
        self.path.as_deref().expect("only `apply --plan` goes without a spec")
    }
}

impl StackArg {
    /// What can be a stack's name is one, even beside a file of that name. A refusal has been printed when this returns.
    pub fn resolve(&self, output: Output) -> Result<NamedStack, Exit> {
        let (Self { stack, values }, path) = (self, Path::new(&self.stack));
        if check_stack_name(stack).is_err() && (is_stdin(path) || path.exists() || looks_like_a_spec(path)) {
            let spec = values.load(path, output)?.0.spec;
            return Ok(NamedStack { name: spec.name.clone(), spec: Some(spec) });
        }
        if !(values.assignments.is_empty() && values.files.is_empty()) {
            let message = format!("--var and --var-file are for a spec, and {stack} is not the path of one");
            return Err(output.fail("", Failure::new(Kind::Usage, message)));
        }
        Ok(NamedStack { name: stack.clone(), spec: None })
    }
}

impl Values {
    fn load(&self, path: &Path, output: Output) -> Result<(LoadedSpec, Option<Warnings>), Exit> {
        let refuse = |error: SpecError| {
            say_rendered(error.render(console::colors_enabled_stderr()).trim_end());
            output.result(&Report::failed("", Failure::new(Kind::InvalidSpec, error.to_string())), Vec::new());
            Exit::Usage
        };
        if self.files.iter().map(PathBuf::as_path).chain([path]).filter(|path| is_stdin(path)).count() > 1 {
            return Err(output.fail("", Failure::new(Kind::Usage, "only one of the files can be stdin")));
        }
        let mut variables = Variables::default();
        for file in &self.files {
            variables.read(&name_of(file), &read(file, output)?).map_err(refuse)?;
        }
        self.assignments.iter().for_each(|(name, text)| variables.set(name, text));
        let written = read(path, output)?;
        let (spec, warnings) = parse_with_variables(&name_of(path), &written, &variables).map_err(|error| {
            let advice = || format!("{0} is a saved plan; apply it with `iamready apply --plan {0}`", name_of(path));
            match saved_plan::is_one(&written) {
                true => output.fail("", Failure::new(Kind::InvalidSpec, advice())),
                false => refuse(error),
            }
        })?;
        let source = match variables.is_empty() {
            true => written,
            false => text::compact_json(&spec).into(),
        };
        Ok((LoadedSpec { spec, source }, warnings))
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn looks_like_a_spec(path: &Path) -> bool {
    path.starts_with(".")
        || path
            .extension()
            .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

fn name_of(path: &Path) -> Cow<'_, str> {
    if is_stdin(path) { "<stdin>".into() } else { path.to_string_lossy() }
}

/// One byte past the limit is enough for the parser to refuse it, however much more there is.
fn read(path: &Path, output: Output) -> Result<Vec<u8>, Exit> {
    let bounded = || -> io::Result<_> {
        let source: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(spec::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    bounded().map_err(|error| {
        output.fail("", Failure::new(Kind::InvalidSpec, format!("cannot read {}: {error}", name_of(path))))
    })
}
