# Prometheus alert rules for heapsift's metrics. The first needs them scraped with `lines`.
groups:
  - name: heapsift
    rules:
      # A cache that is filling counts as growing too, so it gets an hour to level off.
      - alert: HeapsiftLeak
        expr: heapsift_growing_bytes > 16 * 2^20
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.function }} at {{ $labels.location }} keeps growing in {{ $labels.instance }}"
          description: "It has gained {{ $value | humanize1024 }}B. `heapsift report` says what holds that."

      - alert: HeapsiftKeptMemory
        expr: >
          heapsift_rss_part_bytes{part="kept"} > 256 * 2^20
          and ignoring (part) heapsift_rss_part_bytes{part="kept"} > ignoring (part) heapsift_rss_bytes / 2
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Over half of the RSS of {{ $labels.instance }} is memory that it has freed"
          description: "Its allocator keeps {{ $value | humanize1024 }}B. `heapsift report` gives the cause and the remedy."
