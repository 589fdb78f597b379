#!/usr/bin/env bash
# What a scrape costs examples/service.rs under wrk, on loopback. Linux; needs curl and wrk.
#
# One scrape in 15 s is far below the noise of a throughput figure. So this alternates 3 s with no
# scrape and 3 s of scraping without a break, and shares the requests lost among the scrapes.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --release --features http,tracing --example service
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; rm -rf "$work"' EXIT

HEAPSIFT_LISTEN=0 HEAPSIFT_OUT=none target/release/examples/service 127.0.0.1:0 >"$work/out" 2>"$work/err" &
until [[ -s $work/out ]]; do sleep 0.1; done
requests() { wrk -t1 -c16 -d3s "$(cat "$work/out")/ping" | awk '/requests in/ { print $1 }'; }
heap=$(grep -o 'http://[^/]*' "$work/err")/debug/pprof/heap

for _ in {1..7}; do
    alone=$(requests)
    requests >"$work/scraped" &
    load=$! scrapes=0
    while kill -0 "$load" 2>/dev/null; do
        curl -sSf -o /dev/null "$heap"
        scrapes=$((scrapes + 1))
    done
    awk -v alone="$alone" -v scrapes="$scrapes" '{
        printf "%.3f%% of the throughput at one scrape in 15 s (%d requests alone, %d with %d scrapes)\n",
            100 * (alone - $1) / scrapes / (5 * alone), alone, $1, scrapes }' "$work/scraped"
done | sort -n
