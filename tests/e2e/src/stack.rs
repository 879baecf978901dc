//! The commands of one stack.

use std::collections::BTreeSet;

use iamready_sandbox::{Call, Faults};

use crate::{Invocation, Outcome, Running, World, eventually};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Direct,
    Deployed,
}

/// The example's role, key and group, as a `spec`.
pub const CHAIN: &str = "
roles:
  fleet: { service_linked: autoscaling.amazonaws.com, suffix: STACK }
keys:
  disk: { users: [fleet] }
groups:
  web:
    service_linked_role: fleet
    image: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    instance_type: t3.micro
    volumes: [{ device: /dev/xvda, size_gb: 8, key: disk }]
";

/// Runs commands with `--json`. A `spec` is YAML without its `name`, in which `STACK` stands for the name.
pub struct Stack<'a> {
    world: &'a World,
    pub name: String,
    mode: Mode,
}

impl<'a> Stack<'a> {
    pub(crate) fn new(world: &'a World, name: &str, mode: Mode) -> Self {
        Self { world, name: name.into(), mode }
    }

    pub fn apply(&self, spec: &str) -> Outcome {
        self.on_spec("apply", spec).run()
    }

    pub fn plan(&self, spec: &str) -> Outcome {
        self.on_spec("plan", spec).run()
    }

    pub fn status(&self) -> Outcome {
        self.on_name("status").run()
    }

    pub fn destroy(&self) -> Outcome {
        self.on_name("destroy").args(&["--yes"]).run()
    }

    /// `apply` or `plan`, to add arguments to or to spawn.
    pub fn on_spec(&self, command: &str, spec: &str) -> Invocation {
        let spec = format!("name: STACK\n{spec}\n").replace("STACK", &self.name);
        self.command(command, "spec.yaml").file("spec.yaml", spec)
    }

    /// `status` or `destroy`, to add arguments to or to spawn.
    pub fn on_name(&self, command: &str) -> Invocation {
        self.command(command, &self.name)
    }

    fn command(&self, command: &str, subject: &str) -> Invocation {
        let mode: &[&str] = if self.mode == Mode::Direct { &["--direct"] } else { &[] };
        self.world.iamready(&[command, subject, "--json"]).args(mode)
    }

    /// Puts faults in force for this stack alone, in place of its earlier ones.
    pub fn set_faults(&self, faults: Faults) {
        self.world.set_faults(Faults { scope: self.name.clone(), ..faults });
    }

    pub fn clear_faults(&self) {
        self.world.clear_faults(&self.name);
    }

    /// Waits until the command `running` has made a call that names this stack and that `wanted` accepts.
    #[track_caller]
    pub fn await_call(&self, running: &mut Running, wanted: impl Fn(&Call) -> bool) -> Call {
        let mut seen = 0;
        let found = eventually("a call", || {
            let (ended, calls) = (running.has_ended(), self.world.calls_after(seen));
            seen = calls.last().map_or(seen, |call| call.sequence);
            let found = calls.into_iter().find(|call| wanted(call) && call.mentions(&self.name));
            (ended || found.is_some()).then_some(found)
        });
        found.expect("the command ended without making the call")
    }

    /// Every write, accepted or not, to something that has the stack's name in its own.
    pub fn writes(&self) -> Vec<Call> {
        self.writes_after(0)
    }

    /// The same, after the call `sequence`.
    pub fn writes_after(&self, sequence: u64) -> Vec<Call> {
        // Calls name a key or a launch template by id, so ids are learnt from the calls that name both.
        let names_it = |call: &&Call| call.mentions(&self.name);
        let all = self.world.writes_after(0);
        let ids: BTreeSet<_> = all.iter().filter(names_it).flat_map(ids_in).collect();
        let ours = |call: &&Call| names_it(call) || ids.iter().any(|id| call.mentions(id));
        all.iter().filter(|call| call.sequence > sequence).filter(ours).cloned().collect()
    }
}

fn ids_in(call: &Call) -> impl Iterator<Item = &str> {
    let fields = call.params.as_object().into_iter().flatten();
    let ids = fields.filter(|(field, _)| *field == "TargetKeyId" || field.ends_with("LaunchTemplateId"));
    ids.filter_map(|(_, id)| id.as_str()?.rsplit('/').next())
}
