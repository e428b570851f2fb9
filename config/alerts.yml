# Prometheus alert rules for `uroce-stat export`, scraped as the job "uroce".

groups:
  - name: uroce
    rules:
      - alert: UroceExporterDown
        expr: up{job="uroce"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The exporter at {{ $labels.instance }} does not answer"
          description: No other alert of that host can fire. Check uroce-exporter.service.

      # One alert for all its devices, and none while the exporter itself is down. A device that
      # verbs programs share keeps its start time without them, and has UroceNoProcess.
      - alert: UroceInstanceGone
        expr: |
          group by (job, instance, prefix) (
            last_over_time(rdma_start_time_seconds[15m]) or rdma_up == 0
          )
            unless on (job, instance, prefix) rdma_start_time_seconds
            and on (job, instance) up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "uroce {{ $labels.prefix }} at {{ $labels.instance }} is gone"
          description: It ended or hangs. Read its log. If it ended, this clears in a quarter hour.

      # Programs come and go, so this is no fault by itself.
      - alert: UroceNoProcess
        expr: |
          rdma_up == 0 and max_over_time(rdma_up[15m]) == 1
            and on (job, instance, prefix) rdma_processes == 0
        for: 1m
        labels:
          severity: info
        annotations:
          summary: "No program uses {{ $labels.prefix }} at {{ $labels.instance }} any more"
          description: Its last verbs program has ended. This clears in a quarter hour.

      - alert: UroceLinkDown
        expr: rdma_port_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            The link of {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }} is down
          description: Check the cable and the switch port, or a virtual port's peer.

      - alert: UroceLeftImpaired
        expr: rdma_impaired == 1
        for: 3m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            is impaired on purpose
          description: That may explain other alerts. `/rdma/impair,DEVICE,off` ends it.

      - alert: UroceQpsFailing
        expr: increase(rdma_iw_stats_tcp_estab_resets_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            Connected QPs failed on {{ $labels.prefix }}/{{ $labels.device }}
            at {{ $labels.instance }}
          description: "`uroce-stat events` says why."

      # A receiver without buffers also causes retransmissions, but no completer_retry_err.
      - alert: UroceRetransmitting
        expr: |
          rate(rdma_retransmitted_pkts_total[5m]) / rate(rdma_sent_pkts_total[5m]) > 0.01
            and rate(rdma_completer_retry_err_total[5m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }} retransmits
            {{ $value | humanizePercentage }} of its packets
          description: The network loses packets, or a peer is silent. `uroce-stat top` has the QPs.

      - alert: UroceReceiverNotReady
        expr: rate(rdma_stalled_rnr_seconds_total[5m]) > 0.1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            QPs of {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            wait for their receivers
          description: A peer posts receives too late. `uroce-stat top` has the QPs.

      - alert: UroceCongested
        expr: rate(rdma_np_ecn_marked_roce_packets_total[5m]) / rate(rdma_rcvd_pkts_total[5m]) > 0.01
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the packets for
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }} have an ECN mark
          description: A queue on the way to this device is long. Its senders get CNPs.

      - alert: UroceReceivingCnps
        expr: rate(rdma_rp_cnp_handled_total[5m]) + rate(rdma_rp_cnp_ignored_total[5m]) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            Peers tell {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            to slow down
          description: Its packets meet congestion. The peer that has UroceCongested is behind it.

      - alert: UrocePaced
        expr: rate(rdma_stalled_pacing_seconds_total[5m]) > 0.5
        for: 2m
        labels:
          severity: info
        annotations:
          summary: >-
            QPs of {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            wait for a rate limit
          description: With UroceReceivingCnps the limit is DCQCN's, and otherwise their own.

      - alert: UroceBottleneckDropping
        expr: rate(rdma_drop_bottleneck_total[5m]) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The bottleneck before {{ $labels.prefix }}/{{ $labels.device }}
            at {{ $labels.instance }} overflows
          description: Its queue is too short, or it marks too late, or senders ignore the marks.

      # Needs the optional counters latency_*.
      - alert: UroceSlowRequests
        expr: |
          1 - rate(rdma_latency_seconds_bucket{le="0.016384"}[5m])
            / ignoring (le) rate(rdma_latency_seconds_count[5m]) > 0.1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests of
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }} take over 16 ms
          description: That includes their wait in the send queue. `uroce-stat top` has the stalls.

      - alert: UroceFlowFailed
        expr: rdma_flows{state="failed"} > 0
        labels:
          severity: warning
        annotations:
          summary: "A flow of {{ $labels.prefix }} at {{ $labels.instance }} has failed"
          description: "`uroce-stat cmd /rdma/flow/list` says why. Deleting the flow clears this."

      - alert: UroceCorruptPackets
        expr: increase(rdma_drop_bad_icrc_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            gets packets with a wrong ICRC
          description: Something on the path damages or rewrites packets. Look for NAT or bad parts.

      - alert: UrocePortOverrun
        expr: rate(rdma_port_missed_pkts_total[5m]) + rate(rdma_port_no_mbuf_total[5m]) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            The port of {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }}
            loses frames
          description: They come faster than it is polled. Raise --rxd or --total-num-mbufs.

      # Any shared network has frames for others, so drop_not_ours is left out.
      - alert: UroceDroppingPackets
        expr: |
          rate(rdma_drop_malformed_total[5m])
            + rate(rdma_drop_fragment_total[5m])
            + rate(rdma_drop_bad_udp_checksum_total[5m])
            + rate(rdma_drop_bad_pkey_total[5m])
            + rate(rdma_drop_bad_qkey_total[5m])
            + rate(rdma_drop_unknown_qp_total[5m])
            + rate(rdma_drop_qp_state_total[5m])
            + rate(rdma_drop_wrong_peer_total[5m])
            + rate(rdma_drop_wrong_transport_total[5m]) > 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.prefix }}/{{ $labels.device }} at {{ $labels.instance }} drops packets
          description: The drop counters in `uroce-stat show` name the cause.
