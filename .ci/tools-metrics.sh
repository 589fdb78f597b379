#!/usr/bin/env bash
# Three replicas of examples/service.rs on loopback, of which one leaks. promtool checks their metrics
# and our alert rules, and Prometheus scrapes them and runs the rules.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages curl jq prometheus
promtool test rules tests/alerts.yml
cargo build --locked --features cli,http,tracing --example service
built=${CARGO_TARGET_DIR:-$PWD/target}/debug
work=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2>/dev/null || true; wait 2>/dev/null; rm -rf "$work"' EXIT
line=$(grep -n 'Vec::with_capacity(size)' examples/service.rs | cut -d: -f1)
sed 's/for: 1h/for: 5s/' examples/alerts.yml >"$work/alerts.yml"
cd "$work"

# Whether the PromQL expression gives any series.
holds() {
    curl -sSf "http://$prometheus/api/v1/query" --data-urlencode "query=$1" | jq -e '.data.result != []' >/dev/null
}

targets=()
for tenant in t1 t1234 t2; do
    HEAPSIFT_OUT=none "$built/examples/service" 127.0.0.1:0 >$tenant &
    wait_until test -s $tenant
    url=$(cat $tenant)
    targets+=("${url#http://}")
    # All get the same work, and only the uploads of t1234 leak.
    curl -sS --rate 100/s -H "x-tenant: $tenant" "$url/upload?[1-12000]" >/dev/null &
done

cat >prometheus.yml <<END
global: { scrape_interval: 2s, evaluation_interval: 1s }
rule_files: [alerts.yml]
scrape_configs:
  - job_name: my-service
    metrics_path: /debug/heap/metrics
    params: { lines: ["10"] }
    static_configs:
      - targets: ["${targets[0]}", "${targets[1]}", "${targets[2]}"]
END
: >log
prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:0 2>log &
wait_until grep -q 'Listening on' log
wait_until grep -q 'Server is ready' log
prometheus=$(grep 'Listening on' log | grep -om1 '127\.0\.0\.1:[0-9]*')

leak="ALERTS{alertstate='firing', alertname='HeapsiftLeak', instance='${targets[1]}', function='service::encode', location='examples/service.rs:$line'}"
wait_until holds "$leak"
for query in \
    'count(up == 1) == 3' \
    '0 < heapsift_live_bytes <= heapsift_peak_bytes <= heapsift_allocated_bytes_total' \
    'abs(sum(heapsift_rss_part_bytes) / sum(heapsift_rss_bytes) - 1) < 0.05' \
    'count(count by (part) (heapsift_rss_part_bytes{part=~"heap|malloc|kept|stack|file|profiler|other"})) == 7' \
    'max(count by (instance) (heapsift_line_live_bytes)) <= 10' \
    'count(rate(heapsift_allocated_bytes_total[5m]) > 0) == 3' \
    'sum(resets(heapsift_allocated_bytes_total[5m])) == 0' \
    'count(count by (alertname, instance, location) (count_over_time(ALERTS[5m]))) == 1'; do
    wait_until holds "$query"
done
for query in '' '?lines=100'; do
    curl -sSf "http://${targets[1]}/debug/heap/metrics$query" | promtool check metrics || fail "promtool finds fault with /metrics$query"
done
echo "metrics: 12 passed, 0 failed"
