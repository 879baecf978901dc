//! Histories: rival stacks are applied, edited and destroyed at random in a cloud that misbehaves at random.

mod checks;
mod oracle;
mod outsiders;
mod specs;
mod weather;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use futures::future::{join, join_all};
use iamready_core::engine::Goal;
use iamready_core::failure::Kind;
use iamready_core::report::Report;
use iamready_core::spec::{Spec, Timeout};
use tokio::time::{Duration, sleep, timeout};

pub use self::checks::Property;
use self::specs::Editor;
use self::weather::Weather;
use crate::{DRIVES, Defence, Facts, Job, Ran, World, destroy, minutes, repair, simulate};

/// A history that broke a property.
#[derive(Debug)]
pub struct Violation {
    pub seed: u64,
    pub property: Property,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "seed {} breaks {:?}:\n{}\n{}", self.seed, self.property, self.detail, replay_hint(self.seed))
    }
}

pub fn replay_hint(seed: u64) -> String {
    format!("replay it with: cargo run -p iamready-sim --profile simulation -- --replay {seed}")
}

type Checked = Result<(), (Property, String)>;

/// Gives the verdict, and if asked the trace: every spec, run and call, in order.
pub fn run(seed: u64, without: Option<Defence>, traced: bool) -> (Result<(), Violation>, String) {
    let mut rng = Rng::with_seed(seed);
    let weather = Weather::draw(&mut rng, without);
    simulate(seed, weather.conditions.clone(), async |world| {
        let mut history = History {
            world,
            rng,
            weather,
            stacks: BTreeMap::new(),
            foreign: Facts::default(),
            settled: true,
            story: traced.then(Vec::new),
        };
        let endless = Err((Property::EndsInTime, "it was still going after a week".into()));
        let verdict = timeout(minutes(7 * 24 * 60), history.unfold()).await.unwrap_or(endless);
        (verdict.map_err(|(property, detail)| Violation { seed, property, detail }), history.trace())
    })
}

/// Runs `each` on the numbers below `count`, on all cores, until `enough` have given something.
pub fn on_all_cores<T: Send>(count: u64, enough: u64, each: impl Fn(u64) -> Option<T> + Sync) -> Vec<T> {
    let (next, found) = (AtomicU64::new(0), AtomicU64::new(0));
    let numbers = || Some(next.fetch_add(1, Relaxed)).filter(|number| *number < count && found.load(Relaxed) < enough);
    let work = || {
        let results = std::iter::from_fn(numbers).filter_map(&each);
        results.inspect(|_| _ = found.fetch_add(1, Relaxed)).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker panicked")).collect()
    })
}

struct Stack {
    /// The spec as last edited.
    spec: Spec,
    /// The last spec that reached `ready`; `spec` is edited before a round begins.
    applied: Spec,
    standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// Never applied, or destroyed.
    Absent,
    Ready,
    /// It was ready, and someone has changed it by hand.
    Drifted,
    /// Its last run failed or was killed.
    HalfDone,
}

struct History {
    world: World,
    rng: Rng,
    weather: Weather,
    stacks: BTreeMap<String, Stack>,
    /// What outsiders have put there.
    foreign: Facts,
    /// No read can show anything but the present.
    settled: bool,
    /// What happened, each after so many calls.
    story: Option<Vec<(usize, String)>>,
}

impl History {
    async fn unfold(&mut self) -> Checked {
        self.tell(|history| format!("{:?}", history.weather));
        outsiders::furnish(&self.world, &mut self.rng);
        self.settle().await;
        self.foreign = self.world.state().facts();
        for name in &["a", "b"][..self.rng.usize(1..=2)] {
            let timeout = Some(Timeout(self.weather.timeout));
            let mut spec = Spec { name: (*name).into(), timeout, ..Spec::default() };
            Editor { rng: &mut self.rng, spec: &mut spec }.fill();
            self.stacks.insert(spec.name.clone(), Stack { spec, applied: Spec::default(), standing: Standing::Absent });
        }

        self.weather.begin(&self.world, self.rng.fork());
        for round in 0..self.rng.u8(1..=3) {
            if round > 0 && self.rng.bool() {
                self.settle().await;
                self.maybe_drift().await;
            }
            let jobs = self.choose_jobs(round == 0);
            self.round(jobs).await?;
        }

        self.weather.end(&self.world);
        self.settle().await;
        self.finish_what_is_half_done().await?;
        self.check_second_apply().await?;
        // One at a time, so that what they share must outlast the first.
        let mut names: Vec<_> = self.stacks.keys().cloned().collect();
        self.rng.shuffle(&mut names);
        for name in names {
            let job = destroy(&name).by(DRIVES[self.rng.usize(..2)]);
            self.round(vec![job]).await?;
        }
        self.check_exactly(Property::DestroyRestoresTheStart)
    }

    /// For each stack: nothing, a destroy, a repair, an apply of an edit, or two applies at once.
    fn choose_jobs(&mut self, is_first: bool) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (name, Stack { spec, standing, .. }) in &mut self.stacks {
            let applies = match (self.rng.u8(..12), *standing) {
                (0, _) => 2,
                _ if is_first => 1,
                (1, _) => 0,
                (2..=4, _) => {
                    jobs.push(destroy(name));
                    0
                }
                (5..=8, Standing::Drifted) => {
                    jobs.push(repair(name));
                    0
                }
                _ => 1,
            };
            for nth in 0..applies {
                if nth > 0 || !is_first && self.rng.u8(..5) > 0 {
                    Editor { rng: &mut self.rng, spec }.edit();
                }
                jobs.push(Job::apply(spec.clone()).allowing_destroy());
            }
        }
        jobs.into_iter().map(|job| job.by(self.weather.drive(&mut self.rng))).collect()
    }

    /// Starts the jobs at about the same time, while outsiders write too, and checks each as it ends.
    async fn round(&mut self, jobs: Vec<Job>) -> Checked {
        for job in &jobs {
            self.tell(|_| match &job.goal {
                Goal::Apply(spec) => format!("apply by {:?}: {}", job.drive, specs::compact(spec)),
                goal => format!("{goal:?} {} by {:?}", job.stack, job.drive),
            });
        }
        let must_stay = self.needed_throughout(&jobs);
        let first_call = self.world.state().calls.len();
        let spread = [1, 300, 3000][self.rng.usize(..3)];
        let delays: Vec<_> = jobs.iter().map(|_| Duration::from_millis(self.rng.u64(..spread))).collect();
        let meddling = outsiders::meddle(&self.world, self.rng.fork());
        let runs = jobs.iter().zip(delays).map(async |(job, delay)| {
            sleep(delay).await;
            let started = self.world.clock.now();
            let ran = self.world.attempt(job.clone()).await;
            let is_alone = jobs.iter().filter(|other| other.stack == job.stack).count() == 1;
            let verdict = self.check_run(job, &ran, self.world.since(started), is_alone);
            // A last step that is retried reports long after it freed the stack.
            let freed_at = ran.report.as_ref().and_then(|report| Some(report.started_at_ms? + report.elapsed_ms?));
            (freed_at.unwrap_or(self.world.clock.now()), job, ran, verdict)
        });
        let (mut ends, added) = join(join_all(runs), meddling).await;
        self.foreign.0.extend(added.0);
        self.settled = self.weather.stale.is_zero();

        ends.sort_by_key(|(ended_at, ..)| *ended_at);
        for (_, job, ran, verdict) in &ends {
            self.tell(|_| format!("{} ended: {:?}", job.stack, ran.report.as_ref().map(|it| (it.status, &it.error))));
            verdict.clone()?;
            // A run that stood still may report after the one that followed it.
            let in_order = ends.iter().all(|(_, other, ran, _)| other.stack != job.stack || !self.stood_still(ran));
            self.take_note(job, ran, in_order);
        }
        self.check_nothing_foreign_changed(first_call, must_stay)?;
        if self.weather.reads_are_prompt() && self.all_are_whole() {
            self.check_exactly(Property::NoDuplicateOrOrphan)?;
        }
        Ok(())
    }

    fn take_note(&mut self, job: &Job, ran: &Ran, in_order: bool) {
        let stack = self.stacks.get_mut(&job.stack).expect("a stack");
        let is_done = |report: &Report| report.error.as_ref().is_none_or(|error| error.kind == Kind::UnknownStack);
        let succeeded = in_order && ran.report.as_ref().is_some_and(is_done);
        stack.standing = match &job.goal {
            _ if !succeeded => Standing::HalfDone,
            Goal::Destroy => Standing::Absent,
            Goal::Repair => Standing::Ready,
            Goal::Apply(spec) => {
                stack.spec.clone_from(spec);
                stack.applied.clone_from(spec);
                Standing::Ready
            }
        };
    }

    fn all_are_whole(&self) -> bool {
        self.stacks.values().all(|stack| matches!(stack.standing, Standing::Absent | Standing::Ready))
    }

    /// With the faults over, one more run of each stack must make it whole, whichever way it goes.
    async fn finish_what_is_half_done(&mut self) -> Checked {
        let mut jobs = Vec::new();
        for (name, Stack { spec, standing, .. }) in &mut self.stacks {
            spec.timeout = Some(Timeout(self.weather.timeout));
            jobs.push(match standing {
                // What surfaced only after a run's search is left to a later run.
                Standing::Absent | Standing::Ready if self.weather.reads_are_prompt() => continue,
                Standing::Absent => destroy(name),
                Standing::HalfDone if self.rng.bool() => destroy(name),
                _ => Job::apply(spec.clone()).allowing_destroy(),
            });
        }
        while !jobs.is_empty() {
            self.round(jobs.clone()).await?;
            self.settle().await;
            // Only a destroy that goes by an earlier, short timeout may have to be run again.
            jobs.retain(|job| self.stacks[&job.stack].standing == Standing::HalfDone);
        }
        self.check_exactly(Property::NoDuplicateOrOrphan)
    }

    async fn maybe_drift(&mut self) {
        let Some(stack) = self.stacks.values_mut().find(|stack| stack.standing == Standing::Ready) else { return };
        if self.rng.bool() {
            stack.standing = Standing::Drifted;
            let change = outsiders::tamper(&self.world, &stack.spec, &mut self.rng);
            self.tell(|_| format!("by hand: {change}"));
            self.settle().await;
        }
    }

    async fn settle(&mut self) {
        self.world.settle().await;
        self.settled = true;
    }

    fn tell(&mut self, line: impl FnOnce(&Self) -> String) {
        let told = self.story.is_some().then(|| {
            let calls = self.world.state().calls.len();
            (calls, line(self))
        });
        self.story.iter_mut().zip(told).for_each(|(story, told)| story.push(told));
    }

    fn trace(&self) -> String {
        let Some(story) = &self.story else { return String::new() };
        let calls = self.world.state().calls.clone().into_iter().map(|call| format!("{call}\n")).enumerate();
        let mut lines: Vec<_> = story.iter().map(|(at, line)| (*at, format!("== {line}\n"))).chain(calls).collect();
        lines.sort_by_key(|(at, _)| *at);
        lines.into_iter().map(|(_, line)| line).collect()
    }
}
