#!/usr/bin/env bash
# What the feature `malloc` costs a program that works in SQLite, beside heaptrack. Linux; needs g++,
# libsqlite3-dev and heaptrack. The method is that of benches/peers: both sides at once on one core.
set -euo pipefail
cd "$(dirname "$0")/.."
pairs=${1:-15} rounds=40000
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for features in '' malloc; do
    cargo build -q --release --manifest-path tests/standalone/native/Cargo.toml --target-dir target/linked \
        --bin sqlite --features "$features"
    cp target/linked/release/sqlite "$work/${features:-plain}"
done
export HEAPSIFT_OUT=none MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432

seconds() {
    taskset -c 0 "$@" "$rounds" 2>/dev/null | grep -E '^[0-9.]+$'
}

# Prints the median and the quartiles of the command's CPU time ÷ the plain program's.
compare() {
    local name=$1 pair
    shift
    for ((pair = 0; pair < pairs; pair++)); do
        seconds "$work/plain" >"$work/base" &
        seconds "$@" >"$work/profiled"
        wait
        awk -v base="$(<"$work/base")" '{ print $1 / base }' "$work/profiled"
    done | sort -n | awk -v name="$name" '{ ratio[NR - 1] = $1 } END {
        printf "%-28s %.3f (%.3f to %.3f)\n", name, ratio[int(NR / 2)], ratio[int(NR / 4)], ratio[int(3 * NR / 4)] }'
}

compare 'no profiler, against itself' "$work/plain"
compare 'heapsift, feature malloc' "$work/malloc"
compare heaptrack heaptrack --raw --output "$work/trace" "$work/plain"
