# For `promtool test rules`: the alerts' thresholds and times, at their real lengths. The devices
# called "over" are just past a threshold, and those called "under" just short of it.

rule_files:
  - ../../config/alerts.yml
evaluation_interval: 30s

tests:
  - name: thresholds
    interval: 1m
    input_series:
      - {series: 'rdma_rcvd_pkts_total{device="over"}', values: 0+10000x10 100000x10}
      - {series: 'rdma_rcvd_pkts_total{device="under"}', values: 0+10000x20}
      - {series: 'rdma_np_ecn_marked_roce_packets_total{device="over"}', values: 0+110x10 1100x10}
      - {series: 'rdma_np_ecn_marked_roce_packets_total{device="under"}', values: 0+90x20}
      - {series: 'rdma_rp_cnp_handled_total{device="over"}', values: 0+35x10 350x10}
      - {series: 'rdma_rp_cnp_ignored_total{device="over"}', values: 0+35x10 350x10}
      - {series: 'rdma_rp_cnp_handled_total{device="under"}', values: 0+55x20}
      - {series: 'rdma_rp_cnp_ignored_total{device="under"}', values: 0x20}
      - {series: 'rdma_stalled_pacing_seconds_total{device="over"}', values: 0+33x10 330x10}
      - {series: 'rdma_stalled_pacing_seconds_total{device="under"}', values: 0+27x20}
      - {series: 'rdma_drop_bottleneck_total{device="over"}', values: 0+70x10 700x10}
      - {series: 'rdma_drop_bottleneck_total{device="under"}', values: 0+55x20}
      - {series: 'rdma_latency_seconds_count{device="over"}', values: 0+100x10 1000x10}
      - {series: 'rdma_latency_seconds_bucket{device="over",le="0.016384"}', values: 0+89x10 890x10}
      - {series: 'rdma_latency_seconds_count{device="under"}', values: 0+100x20}
      - {series: 'rdma_latency_seconds_bucket{device="under",le="0.016384"}', values: 0+91x20}
    promql_expr_test:
      - {expr: &firing 'group by (alertname, device, prefix) (ALERTS{alertstate="firing"})',
         eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UroceCongested", device="over"}', value: 1}
          - {labels: '{alertname="UroceReceivingCnps", device="over"}', value: 1}
          - {labels: '{alertname="UrocePaced", device="over"}', value: 1}
          - {labels: '{alertname="UroceBottleneckDropping", device="over"}', value: 1}
          - {labels: '{alertname="UroceSlowRequests", device="over"}', value: 1}
      # "over" has been idle for five minutes, so its ratios are 0/0.
      - {expr: *firing, eval_time: 16m, exp_samples: []}

  - name: instances that die after the second minute
    interval: 1m
    input_series:
      - {series: 'up{job="uroce",instance="h"}', values: 1x30}
      - {series: 'rdma_up{job="uroce",instance="h",prefix="ended"}', values: 1x2 stale}
      - {series: 'rdma_start_time_seconds{job="uroce",instance="h",prefix="ended"}', values: 1x2 stale}
      - {series: 'rdma_up{job="uroce",instance="h",prefix="hangs"}', values: 1x2 0x27}
      - {series: 'rdma_start_time_seconds{job="uroce",instance="h",prefix="hangs"}', values: 1x2 stale}
      - {series: 'rdma_up{job="uroce",instance="h",prefix="left"}', values: 1x2 0x27}
      - {series: 'rdma_processes{job="uroce",instance="h",prefix="left"}', values: 1x2 0x27}
      - {series: 'rdma_start_time_seconds{job="uroce",instance="h",prefix="left"}', values: 1x30}
      - {series: 'rdma_up{job="uroce",instance="h",prefix="unused"}', values: 0x30}
      - {series: 'rdma_processes{job="uroce",instance="h",prefix="unused"}', values: 0x30}
      - {series: 'rdma_start_time_seconds{job="uroce",instance="h",prefix="unused"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m30s, exp_samples: []}
      - expr: *firing
        eval_time: 4m
        exp_samples: &all_dead
          - {labels: '{alertname="UroceInstanceGone", prefix="ended"}', value: 1}
          - {labels: '{alertname="UroceInstanceGone", prefix="hangs"}', value: 1}
          - {labels: '{alertname="UroceNoProcess", prefix="left"}', value: 1}
      - {expr: *firing, eval_time: 16m, exp_samples: *all_dead}
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="UroceInstanceGone", prefix="hangs"}', value: 1}

  - name: a dead exporter is one alert, whatever it served
    interval: 1m
    input_series:
      - {series: 'up{job="uroce",instance="h"}', values: 1x2 0x10}
      - {series: 'rdma_up{job="uroce",instance="h",prefix="a"}', values: 1x2 stale}
      - {series: 'rdma_start_time_seconds{job="uroce",instance="h",prefix="a"}', values: 1x2 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="UroceExporterDown"}', value: 1}
