#!/usr/bin/env bash
# `/metrics` of examples/service.rs, on loopback: checked by promtool, and scraped by Prometheus.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages curl jq prometheus
cargo build --locked --features cli,http,tracing --example service
built=${CARGO_TARGET_DIR:-$PWD/target}/debug
work=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2>/dev/null || true; wait 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

wait_until() {
    for _ in {1..600}; do
        "$@" >/dev/null && return
        sleep 0.2
    done
    fail "never true: $*"
}

# Whether the PromQL expression gives any series.
holds() {
    curl -sSf "http://$prometheus/api/v1/query" --data-urlencode "query=$1" | jq -e '.data.result != []' >/dev/null
}

HEAPSIFT_LISTEN=0 HEAPSIFT_OUT=none "$built/examples/service" 127.0.0.1:0 >stdout 2>stderr &
wait_until test -s stdout
server=$(grep -om1 'http://[^/]*' stderr)

curl -sSf "$server/metrics" | promtool check metrics || fail "promtool finds fault with /metrics"

cat >prometheus.yml <<END
scrape_configs:
  - job_name: my-service
    scrape_interval: 1s
    static_configs:
      - targets: ["${server#http://}"]
END
: >log
prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:0 2>log &
wait_until grep -q 'Listening on' log
wait_until grep -q 'Server is ready' log
prometheus=$(grep 'Listening on' log | grep -om1 '127\.0\.0\.1:[0-9]*')

wait_until holds 'up == 1'
for query in \
    '0 < heapsift_live_bytes <= heapsift_peak_bytes <= heapsift_allocated_bytes_total' \
    'sum(heapsift_rss_part_bytes) == sum(heapsift_rss_bytes)' \
    'count(heapsift_rss_part_bytes{part=~"heap|malloc|kept|stack|file|profiler|other"}) == 7'; do
    holds "$query" || fail "Prometheus doesn't find that $query"
done

# Any request makes the service allocate, whatever its answer.
curl -sS -o /dev/null "$(grep -om1 'http://[^ ]*' stdout)"
wait_until holds 'rate(heapsift_allocated_bytes_total[5m]) > 0'
holds 'resets(heapsift_allocated_bytes_total[5m]) == 0' || fail "the counter fell"
echo "metrics: 6 passed, 0 failed"
