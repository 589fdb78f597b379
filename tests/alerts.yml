# `promtool test rules` on examples/alerts.yml. `.ci/tools-metrics.sh` runs it.
rule_files:
  - ../examples/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: heapsift_growing_bytes{instance="leaking", function="shop::encode", location="src/codec.rs:31"}
        values: 0+1048576x120
      - series: heapsift_growing_bytes{instance="warming", function="shop::cache", location="src/cache.rs:12"}
        values: 0+10485760x40 stale
      - series: heapsift_rss_part_bytes{instance="idle", part="kept"}
        values: 536870912x120
      - series: heapsift_rss_bytes{instance="idle"}
        values: 805306368x120
      - series: heapsift_rss_part_bytes{instance="large", part="kept"}
        values: 536870912x120
      - series: heapsift_rss_bytes{instance="large"}
        values: 8589934592x120
      - series: heapsift_rss_part_bytes{instance="small", part="kept"}
        values: 20971520x120
      - series: heapsift_rss_bytes{instance="small"}
        values: 31457280x120
    alert_rule_test:
      - alertname: HeapsiftLeak
        eval_time: 39m
      - alertname: HeapsiftLeak
        eval_time: 100m
        exp_alerts:
          - exp_labels: { severity: warning, instance: leaking, function: "shop::encode", location: "src/codec.rs:31" }
            exp_annotations:
              summary: shop::encode at src/codec.rs:31 keeps growing in leaking
              description: It has gained 100MiB. `heapsift report` says what holds that.
      - alertname: HeapsiftKeptMemory
        eval_time: 100m
        exp_alerts:
          - exp_labels: { severity: warning, instance: idle, part: kept }
            exp_annotations:
              summary: Over half of the RSS of idle is memory that it has freed
              description: Its allocator keeps 512MiB. `heapsift report` gives the cause and the remedy.
