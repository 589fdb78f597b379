//! heapsift on other people's programs: `.ci/slow trials`, or `cargo test --test trials NAME`.
//!
//! A test is called `PACKAGE::SCENARIO::CHECK`. Each scenario runs once, for all its checks.
//! `SEED=2` changes the sampler's seed. `RECHECK=1` builds and runs nothing, and makes the last
//! runs' reports again with the code of this checkout. `COST=1` checks nothing, and prints what the
//! profiler costs each service.

mod answers;
mod cost;
mod invariants;
mod process;
mod program;
mod programs;
mod run;
mod screen;
mod workspace;

use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use heapsift_reports::Style;
use libtest_mimic::{Arguments, Trial};

use program::{Program, Scenario};
use run::Outcome;
use workspace::Variant;

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    let (mut tests, mut wanted) = (Vec::new(), Vec::new());
    for program in programs::ALL {
        let scenarios = program.scenarios.iter();
        let own = Vec::from_iter(scenarios.flat_map(|scenario| checks(program, scenario)));
        if own.iter().any(|test| !arguments.is_filtered_out(test)) {
            wanted.push(program);
        }
        tests.extend(own);
    }
    assert!(!wanted.is_empty(), "no trial has that name");
    let build = |other| workspace::build(&programs::ALL, &wanted, [Variant::Stock, other]);
    if std::env::var_os("COST").is_some() {
        let _turn = build(Variant::Plain);
        wanted.iter().for_each(|program| cost::print(program));
        return ExitCode::SUCCESS;
    }
    let _turn = (!arguments.list && !is_recheck()).then(|| build(Variant::Planted));
    libtest_mimic::run(&arguments, tests).exit_code()
}

fn is_recheck() -> bool {
    std::env::var_os("RECHECK").is_some()
}

fn outcome_of(program: &Program, scenario: &Scenario) -> Outcome {
    if !is_recheck() {
        run::run(program, scenario);
    }
    let mut outcome = run::outcome(program, scenario);
    if is_recheck() {
        outcome.screen = heapsift_reports::summary(&outcome.profile, Style::FILE);
    }
    outcome
}

fn checks(program: &'static Program, scenario: &'static Scenario) -> Vec<Trial> {
    type Check = Box<dyn Fn(&Outcome) -> Result<(), String> + Send>;
    let outcome = Arc::new(LazyLock::new(|| outcome_of(program, scenario)));
    let test = |name: &str, check: Check| {
        let name = format!("{}::{}::{name}", program.package, scenario.name);
        let outcome = Arc::clone(&outcome);
        Trial::test(name, move || {
            check(&outcome).map_err(|message| format!("{message}\n{}", outcome.screen).into())
        })
    };
    let planted = (invariants::OF_A_PLANTED_RUN.into_iter())
        .filter(|_| scenario.is_planted && !scenario.needs_statistics());
    let invariants = (invariants::OF_EVERY_RUN.into_iter().chain(planted))
        .map(|(name, check)| test(name, Box::new(move |it| check(program, it))));
    let answers = scenario.answers.iter().map(|answer| {
        let check = Box::new(|it: &Outcome| answers::check(&answer.claim, program, it));
        test(answer.name, check)
    });
    invariants.chain(answers).collect()
}
