#!/usr/bin/env bash
# The feature `malloc`: its own suite and the hazards with it on, then leaks in the system's SQLite,
# in a static C++ library, and under a preloaded allocator.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

step cargo test --locked --features malloc --test malloc --test hazards

need_packages g++ libjemalloc2 libsqlite3-dev
step cargo build --manifest-path tests/standalone/native/Cargo.toml --target-dir target/linked --features malloc

# Runs a command, whose report must have each pattern in the first row of "Kept growing".
first_finding() {
    local patterns=$1 report pattern
    shift
    report=$(HEAPSIFT_SEED=1 timeout 240 "$@" 2>&1 >/dev/null)
    for pattern in $patterns; do
        if [[ $(grep -A2 '^Kept growing' <<<"$report") != *"$pattern"* ]]; then
            echo "FAILED: $* has no $pattern in its first finding: $report" >&2
            exit 1
        fi
    done
}

line=$(grep -n 'The leak' tests/standalone/native/src/bin/sqlite.rs | cut -d : -f 1)
sqlite="count_and_forget sqlite.rs:$line sqlite3_prepare_v2 (C)"
first_finding "$sqlite" target/linked/debug/sqlite 20000 leak
first_finding "$sqlite" env LD_PRELOAD=libjemalloc.so.2 target/linked/debug/sqlite 20000 leak
first_finding 'cache::serve cache_remember (C)' target/linked/debug/cache
# A preloaded allocator has its own `new`. The report's advice is to put the C++ library's first.
first_finding 'cache::serve cache_remember (C)' env LD_PRELOAD=libstdc++.so.6:libjemalloc.so.2 target/linked/debug/cache
report=$(LD_PRELOAD=libjemalloc.so.2 HEAPSIFT_OUT=stderr timeout 240 target/linked/debug/cache 2>&1)
if [[ $report != *"by jemalloc, or C++'s new"* ]]; then
    echo "FAILED: what new has is not told: $report" >&2
    exit 1
fi
echo 'native: 5 passed, 0 failed'
