//! The command line, and its help.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use heapsift_profile::{Format, Metric, printable};
use heapsift_reports::{Narrowing, Pattern};
use regex_lite::Regex;

use crate::connection::Headers;
use crate::service::Service;
use crate::source::ProfileSource;

/// Reads, checks, compares, adds up and watches heapsift's profiles.
#[derive(Parser)]
#[command(
    name = "heapsift",
    version,
    arg_required_else_help = true,
    after_help = "\
To save a profile, run a program that uses heapsift with HEAPSIFT_OUT=heap.json.
To ask a running one, build it with the feature \"http\". Then set HEAPSIFT_LISTEN=6060,
or mount heapsift::http::service() in its router.

Exit status: 0 on success, 1 when check or diff's --fail-over fails, 2 on any error."
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// How long a URL may take to answer in full [default: 2m, or 30s among several]
    #[arg(long, global = true, value_name = "TIME", value_parser = time, help_heading = "URLs")]
    pub(crate) timeout: Option<Duration>,
    #[arg(skip)]
    pub(crate) headers: Vec<Headers>,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, global = true, value_name = "FILE", help_heading = "URLs")]
    pub(crate) ca_cert: Option<PathBuf>,
}

impl Arguments {
    /// Exits if they are wrong, or ask for help.
    pub(crate) fn read() -> Self {
        // As a global option it would lose those before the subcommand, if there were some after it.
        let header = Arg::new("header")
            .short('H')
            .long("header")
            .value_name("HEADER")
            .action(ArgAction::Append)
            .value_parser(Unquoted(|it| Headers::parse(&it.to_string_lossy())))
            .help_heading("URLs")
            .help("Send this header, such as 'Authorization: Bearer TOKEN', or those in @FILE [repeatable]");
        let command = Self::command().mut_subcommands(|it| it.arg(&header));
        let matches =
            (command.try_get_matches()).unwrap_or_else(|error| without_urls(error).exit());
        let headers = (matches.subcommand()).and_then(|(_, it)| it.get_many::<Headers>("header"));
        Self {
            headers: headers.into_iter().flatten().cloned().collect(),
            ..Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
        }
    }
}

/// A URL in the wrong place may have a password.
fn without_urls(mut error: clap::Error) -> clap::Error {
    for kind in [
        ContextKind::InvalidArg,
        ContextKind::InvalidSubcommand,
        ContextKind::InvalidValue,
    ] {
        if error
            .get(kind)
            .is_some_and(|it| it.to_string().contains("://"))
        {
            error.insert(kind, ContextValue::String("URL".to_owned()));
        }
    }
    error
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a profile or those of several replicas, or convert it
    Report(ReportArguments),
    /// Fail if memory kept growing
    Check(CheckArguments),
    /// List the sites that changed by more than their sampling error
    Diff(DiffArguments),
    /// Add up the profiles of many processes
    Merge(MergeArguments),
    /// Watch a running service's memory, and the lines that grow
    Top(TopArguments),
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  heapsift report heap.json
  heapsift report http://localhost:6060
  heapsift report https://shop-{1,2,3}/debug/heap --header @token.txt
  heapsift report heap.json -o heap.html
  heapsift report heap.json --focus upload --skip-frame 'util::' --metric live
  heapsift report heap.json --binary app.debug
  heapsift report heap.9.json --since heap.2.json
  heapsift report heap.json --format folded | flamegraph.pl > heap.svg")]
pub(crate) struct ReportArguments {
    #[command(flatten)]
    pub(crate) input: InputOptions,
    /// The profiles of more replicas
    #[arg(value_name = "MORE", value_parser = source(), conflicts_with = "since")]
    pub(crate) more: Vec<ProfileSource>,
    /// Write this file instead of printing: .txt, .json, .json.gz, .html, .pb.gz or .folded [repeatable]
    #[arg(short, long, value_parser = output(), conflicts_with_all = ["format", "full"])]
    pub(crate) out: Vec<PathBuf>,
    /// Print every row, with whole call paths
    #[arg(long, conflicts_with = "format")]
    pub(crate) full: bool,
    /// Print in this format: txt, json, json.gz, html, pprof or folded
    #[arg(long, value_parser = format)]
    pub(crate) format: Option<Format>,
    /// Print the findings as JSON, for scripts
    #[arg(long, conflicts_with_all = ["out", "format", "full"])]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) narrow: NarrowOptions,
    #[command(flatten)]
    pub(crate) lead: MetricOption,
}

#[derive(Args)]
pub(crate) struct InputOptions {
    /// A .json or .json.gz file, a service's URL, or - for standard input
    #[arg(value_parser = source())]
    pub(crate) profile: ProfileSource,
    /// Take only what happened after this snapshot of the same run
    #[arg(long, value_name = "EARLIER", value_parser = source())]
    pub(crate) since: Option<ProfileSource>,
    #[command(flatten)]
    pub(crate) symbols: SymbolOptions,
}

#[derive(Args)]
#[command(after_help = "\
A suppression file has a pattern on each line, such as leak:app::Cache::insert. A pattern matches
any part of a function or file on a leak's call path, or on its holder's. * stands for any text.

Examples:
  heapsift check heap.json
  heapsift check heap.json --suppress leaks.supp --allow 1MiB")]
pub(crate) struct CheckArguments {
    #[command(flatten)]
    pub(crate) input: InputOptions,
    /// Leave out the leaks that a pattern in this file matches [repeatable]
    #[arg(long, value_name = "FILE")]
    pub(crate) suppress: Vec<PathBuf>,
    /// Pass if no more than this kept growing
    #[arg(long, value_name = "SIZE", default_value = "0", value_parser = size, allow_hyphen_values = true)]
    pub(crate) allow: u64,
    /// Print the findings as JSON, for scripts
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
#[command(after_help = "\
Sites are matched by name, so the two builds may differ.

Examples:
  heapsift diff before.json after.json
  heapsift diff main.json branch.json --fail-over 5% -o diff.html")]
pub(crate) struct DiffArguments {
    /// The profile to compare with: a file, a URL, or -
    #[arg(value_parser = source())]
    pub(crate) old: ProfileSource,
    /// The profile to judge
    #[arg(value_parser = source())]
    pub(crate) new: ProfileSource,
    /// Exit with 1 if allocated or peak bytes grew by more than this, such as 5%, or on a new leak
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_hyphen_values = true)]
    pub(crate) fail_over: Option<f64>,
    /// Print the changes as JSON, for scripts
    #[arg(long)]
    pub(crate) json: bool,
    /// Also write this file: .txt for every row, .html for a differential flame graph [repeatable]
    #[arg(short, long)]
    pub(crate) out: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) symbols: SymbolOptions,
    #[command(flatten)]
    pub(crate) narrow: NarrowOptions,
    #[command(flatten)]
    pub(crate) lead: MetricOption,
}

#[derive(Args)]
#[command(after_help = "\
Peaks are added too, as if all had come at once. The sum keeps what grew, and in which.

Example:
  heapsift merge worker.*.json -o all.json")]
pub(crate) struct MergeArguments {
    /// One profile of each process: files, URLs, or -
    #[arg(required = true, value_name = "PROFILE", value_parser = source())]
    pub(crate) profiles: Vec<ProfileSource>,
    /// The file to write: .txt, .json, .json.gz, .html, .pb.gz or .folded [repeatable]
    #[arg(short, long, required = true, value_parser = output())]
    pub(crate) out: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) symbols: SymbolOptions,
    #[command(flatten)]
    pub(crate) narrow: NarrowOptions,
    #[command(flatten)]
    pub(crate) lead: MetricOption,
}

#[derive(Args)]
#[command(after_help = "\
Keys: arrows choose a row, Enter opens its callers, s sorts, h scans for holders, q quits.

Example:
  heapsift top http://localhost:6060")]
pub(crate) struct TopArguments {
    /// The URL of a service's routes, or of each replica's
    #[arg(required = true, value_name = "URL", value_parser = Unquoted(|it| it.to_string_lossy().parse::<Service>()))]
    pub(crate) urls: Vec<Service>,
    /// The pause between two fetches
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = time)]
    pub(crate) every: Duration,
    #[command(flatten)]
    pub(crate) symbols: SymbolOptions,
    #[command(flatten)]
    pub(crate) narrow: NarrowOptions,
}

#[derive(Args)]
pub(crate) struct SymbolOptions {
    /// Symbolize frames with this executable, library or debug file [repeatable]
    ///
    /// Its build id must be one that the profile recorded. Without this, frames that have no names
    /// are symbolized from the recorded paths, if the same builds are still there.
    #[arg(
        short,
        long = "binary",
        visible_alias = "debug-file",
        value_name = "FILE"
    )]
    pub(crate) binaries: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Narrowing")]
pub(crate) struct NarrowOptions {
    /// Keep the sites with a matching function, file or file:line on their path [repeatable]
    #[arg(long, value_name = "REGEX", value_parser = regex)]
    focus: Vec<Regex>,
    /// Charge what a matching function or file allocates to its caller [repeatable]
    #[arg(long, value_name = "REGEX", value_parser = regex)]
    skip_frame: Vec<Regex>,
    /// Keep this phase, such as upload or request/upload, and those inside it [repeatable]
    #[arg(long, value_name = "NAME")]
    phase: Vec<String>,
    /// Keep the live bytes that have this label, such as tenant=t1234 [repeatable]
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected a key and a value, such as tenant=t1234")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl NarrowOptions {
    pub(crate) fn with(self, metric: Option<Metric>) -> Narrowing {
        let pattern = |regex: Regex| Pattern::new(&regex.to_string(), move |it| regex.is_match(it));
        Narrowing {
            metric,
            focus: self.focus.into_iter().map(pattern).collect(),
            skipped_frames: self.skip_frame.into_iter().map(pattern).collect(),
            phases: self.phase,
            labels: self.label,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Narrowing")]
pub(crate) struct MetricOption {
    /// Lead with and rank by these bytes
    #[arg(long, value_parser = metric())]
    pub(crate) metric: Option<Metric>,
}

fn metric() -> impl TypedValueParser<Value = Metric> {
    let named = |name: String| Metric::ALL.into_iter().find(|metric| metric.key() == name);
    PossibleValuesParser::new(Metric::ALL.map(Metric::key))
        .try_map(move |it| named(it).ok_or("unknown"))
}

fn regex(text: &str) -> Result<Regex, String> {
    const MAX_BYTES: usize = 1000;
    match text.len() {
        1..=MAX_BYTES => {
            Regex::new(text).map_err(|cause| format!("not a regular expression: {cause}"))
        }
        _ => Err(format!(
            "expected a regular expression of 1 to {MAX_BYTES} bytes"
        )),
    }
}

fn source() -> impl TypedValueParser<Value = ProfileSource> {
    Unquoted(|it| ProfileSource::new(it.into()))
}

/// A parser whose error leaves out the value, since that may have a secret.
#[derive(Clone)]
struct Unquoted<T>(fn(&OsStr) -> Result<T, String>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Unquoted<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        self.0(value).map_err(|cause| {
            let name = argument.map_or_else(String::new, Arg::to_string);
            let message = format!("invalid value for '{name}': {}\n", printable(&cause));
            clap::Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
        })
    }
}

fn time(text: &str) -> Result<Duration, &'static str> {
    const RANGE: RangeInclusive<Duration> =
        Duration::from_millis(100)..=Duration::from_secs(86_400);
    let time = humantime::parse_duration(text).ok();
    time.filter(|time| RANGE.contains(time))
        .ok_or("expected a time from 100ms to 24h, such as 30s")
}

fn size(text: &str) -> Result<u64, &'static str> {
    heapsift_sampler::parse_size(text).ok_or("expected a size, such as 0, 512k or 4MiB")
}

fn output() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| Format::from_path(&path).map(|_| path))
}

fn format(name: &str) -> Result<Format, &'static str> {
    match &*name.trim().to_ascii_lowercase() {
        "text" => Ok(Format::Text),
        "pprof" => Ok(Format::Pprof),
        extension => Format::from_path(format!(".{extension}"))
            .map_err(|_| "expected txt, json, json.gz, html, pprof or folded"),
    }
}

/// A bare `0.5` could mean a half or half a percent, so only 0 may omit the `%`.
fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%');
    match number.unwrap_or(text).trim().parse::<f64>() {
        Ok(0.0) => Ok(0.0),
        Ok(percent) if number.is_some() && percent > 0.0 && percent.is_finite() => Ok(percent),
        _ => Err("expected a percentage with its % sign, such as 5% or 0.5%"),
    }
}
