#!/usr/bin/env bash
# The benchmark in benches/peers: formatted, linted and built, but not run. Compiling jemalloc takes
# minutes, so its runners are only linted. `tools-peers.sh jemalloc` builds them.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

export CARGO_PROFILE_DEV_DEBUG=false CARGO_TARGET_DIR=$PWD/target/peers-check
cd benches/peers
if [[ ${1:-} == jemalloc ]]; then
    need_packages make libunwind-dev
    step cargo build --locked --package runners --features heapsift,jemalloc-prof
    exit
fi

# A lint links nothing, so an empty file can stand for the library.
stand_in=$CARGO_TARGET_DIR/libjemalloc.so
mkdir -p "$CARGO_TARGET_DIR"
touch "$stand_in"
step cargo fmt --all --check
step env JEMALLOC_OVERRIDE="$stand_in" cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
step cargo build --locked --package runners --features dhat,dial9,heapsift,pprof-alloc
step cargo test --locked
