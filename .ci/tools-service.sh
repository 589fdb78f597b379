#!/usr/bin/env bash
# The leaking service of examples/service.rs, on loopback under wrk: read by the command and by
# `go tool pprof`, and killed at random moments. `tools-service.sh 100 release 2000` is the long form.
# It first runs the suites that need the features `http` and `tracing`.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh
kills=${1:-5}
profile=${2:-dev}
tenants=${3:-20}
load_script=$PWD/examples/service.lua

need_packages curl lua-check wrk
luacheck --quiet "$load_script"
need_go
cargo test --locked --features cli,http,tracing --test service --test labels --test promised_labels
cargo test --locked --features cli,http,tracing --test shortage giving_way::
cargo build --locked --profile "$profile" --features cli,http,tracing --example service --bin heapsift
built=${CARGO_TARGET_DIR:-$PWD/target}/${profile/dev/debug}
work=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2>/dev/null || true; rm -rf "$work"' EXIT
export PPROF_TMPDIR=$work

# Starts the service with the given variables, in a new folder, and puts it under load.
start() {
    cd "$(mktemp -d -p "$work")"
    env "$@" "$built/examples/service" 127.0.0.1:0 >stdout 2>stderr &
    service=$!
    wait_until test -s stdout
    url=$(cat stdout)
    wrk -t1 -c4 -d300s -s "$load_script" "$url" -- "$tenants" >/dev/null &
    load=$!
    wait_until has_leaked
}

has_leaked() {
    (($(curl -sS "$url" | cut -d' ' -f1) >= 4000))
}

newest_dump() {
    { echo 0 && find . -name '*.json' -printf '%f\n'; } | sort -n | tail -1 | cut -d. -f1
}

# That dump itself may come and go between two looks.
has_reached() {
    (($(newest_dump) >= $1))
}

stop() {
    kill -9 "$service" "$load"
    wait "$service" "$load" 2>/dev/null || true
}

total() {
    go tool pprof -raw "$1" | awk -v column="$2" '/^ +[0-9]+ +[0-9]+ +[0-9]+ +[0-9]+:/ { sum += $column } END { printf "%.0f", sum }'
}

start HEAPSIFT_LISTEN=0 HEAPSIFT_HOLDERS=ask HEAPSIFT_OUT=none
server=$(grep -o 'http://[^/]*' stderr)
"$built/heapsift" report "$server" >report.txt
grep -A8 '^Kept growing' report.txt >finding.txt || true
for answer in 'service::encode' 'through service::upload' 'held by HashMap<(u64, u32), Arc<Part>>' \
    'with route=/upload' 'with tenant=t1234'; do
    grep -qF "$answer" finding.txt || fail "the finding lacks \"$answer\": $(cat report.txt)"
done
go tool pprof -tags -inuse_space "$server/debug/pprof/heap" >tags.txt 2>&1
grep -q 't1234' tags.txt || fail "pprof has no tenant: $(cat tags.txt)"
for source in "$server" "$url/debug/heap"; do
    go tool pprof -top -cum "$source/debug/pprof/heap" >top.txt 2>&1
    grep -q 'service::encode' top.txt || fail "pprof doesn't show the leak at $source: $(cat top.txt)"
done
blocks=1 bytes=1
for _ in {1..6}; do
    curl -sSf -o allocs.pb.gz "$server/debug/pprof/allocs"
    ((blocks <= (blocks = $(total allocs.pb.gz 1)))) || fail "alloc_objects fell"
    ((bytes <= (bytes = $(total allocs.pb.gz 2)))) || fail "alloc_space fell"
done
stop

# With fewer tenants, the one that leaks does so sooner.
RANDOM=1 tenants=20
for ((round = 1; round <= kills; round++)); do
    start HEAPSIFT_EVERY=10ms HEAPSIFT_KEEP=3 HEAPSIFT_OUT=%n.json
    # The dump after the next one began after the leak did.
    wait_until has_reached $(($(newest_dump) + 2))
    sleep "0.$((RANDOM % 900 + 100))"
    stop
    mapfile -t dumps < <(find . -name '*.json' -printf '%f\n' | sort -n)
    ((${#dumps[@]} <= 4)) || fail "${#dumps[@]} dumps were kept"
    for dump in "${dumps[@]}"; do
        "$built/heapsift" report "$dump" >report.txt || fail "$dump is broken"
    done
    grep -A1 '^Kept growing' report.txt | grep -q 'service::encode' || fail "the leak isn't named: $(cat report.txt)"
done
echo "service: $((kills + 3)) passed, 0 failed"
