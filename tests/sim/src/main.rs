//! Runs many histories, or replays one.

use std::cell::Cell;
use std::process::ExitCode;

use clap::Parser;
use iamready_sim::history::{self, on_all_cores, replay_hint};
use iamready_sim::{Defence, Lags, fixture, simulate};

/// Runs seeded histories of iamready in an in-memory cloud, on all cores.
#[derive(Parser)]
struct Arguments {
    /// How many histories to run.
    #[arg(long, default_value_t = 2000)]
    histories: u64,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Stop after this many have failed.
    #[arg(long, default_value_t = 1)]
    failures: u64,
    /// Run only this seed, and print each of its specs, runs and calls.
    #[arg(long, value_name = "SEED", conflicts_with_all = ["histories", "from", "failures"])]
    replay: Option<u64>,
    /// Take out one of the product's defences, to see the checks fail.
    #[arg(long)]
    without: Option<Defence>,
    /// Print a ledger written by this release, to keep as a fixture.
    #[arg(long, exclusive = true)]
    dump_ledger: bool,
}

thread_local!(static SEED: Cell<u64> = const { Cell::new(0) });

fn main() -> ExitCode {
    let Arguments { histories, from, failures, replay, without, dump_ledger } = Arguments::parse();
    if dump_ledger {
        simulate(1, Lags::default(), async |world| {
            fixture::build(&world).await;
            print!("{}", fixture::dump(&world));
        });
        return ExitCode::SUCCESS;
    }
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        eprintln!("{}", replay_hint(SEED.get()));
        std::process::exit(1);
    }));

    let (from, histories) = replay.map_or((from, histories), |seed| (seed, 1));
    let violations = on_all_cores(histories, failures, |nth| {
        SEED.set(from + nth);
        let (verdict, trace) = history::run(from + nth, without, replay.is_some());
        print!("{trace}");
        verdict.inspect_err(|violation| println!("{violation}\n")).err()
    });
    if !violations.is_empty() {
        return ExitCode::FAILURE;
    }
    println!("{histories} histories from seed {from}: every property held");
    ExitCode::SUCCESS
}
