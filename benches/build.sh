#!/usr/bin/env bash
# What heapsift adds to a cold build of an empty program, beside serde_json with derive.
# It prints the median CPU seconds of three builds of each, taken in turns.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

program() {
    cargo new -q --vcs none "$work/$1"
    cp Cargo.lock "$work/$1"
}
program empty
program yardstick
cargo add -q --manifest-path "$work/yardstick/Cargo.toml" serde serde_json --features serde/derive
program profiled
cargo add -q --manifest-path "$work/profiled/Cargo.toml" --path . heapsift
cat >>"$work/profiled/src/main.rs" <<'END'
#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();
END

cd "$work"
export CARGO_PROFILE_RELEASE_STRIP=true
unset CARGO_TARGET_DIR RUSTC_WRAPPER
TIMEFORMAT='%U %S'

cold_build() {
    rm -rf "$1/target"
    cargo fetch -q --manifest-path "$1/Cargo.toml"
    { time cargo build -q --manifest-path "$1/Cargo.toml" --profile "$2" 2>&3; } 3>&2 2>>"$1.$2"
}

median() {
    awk '{ print $1 + $2 }' "$1" | sort -n | sed -n 2p
}

crates=$(cargo tree -q --manifest-path profiled/Cargo.toml --edges normal,build --prefix none |
    cut -d ' ' -f 1,2 | sort -u | wc -l)
echo "crates added: $((crates - 1))"

for profile in dev release; do
    for _ in 1 2 3; do
        cold_build yardstick $profile
        cold_build profiled $profile
    done
    awk -v profile=$profile -v ours="$(median profiled.$profile)" -v base="$(median yardstick.$profile)" \
        'BEGIN { printf "%s: %.1f s, against %.1f s: %.1f times\n", profile, ours, base, ours / base }'
done

cold_build empty release
added=$(($(wc -c <profiled/target/release/profiled) - $(wc -c <empty/target/release/empty)))
echo "the stripped binary grows by $((added / 1024)) KiB"
