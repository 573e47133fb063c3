groups:
  - name: reknit-daemon
    rules:
      - alert: ReknitDown
        expr: up{job="reknit"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "reknit on {{ $labels.instance }} does not answer."
      - alert: ReknitNotReady
        expr: reknit_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "reknit on {{ $labels.instance }} is not taking readings; /readyz gives the cause."
      - alert: ReknitOutputDown
        expr: reknit_output_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Results are waiting on disk for the output broker."
      - alert: ReknitReconnecting
        expr: increase(reknit_broker_connections_total[10m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The broker keeps dropping reknit; another client may have its id."
      - alert: ReknitFallingBehind
        expr: reknit_backlog_messages + reknit_outbox_messages > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 10,000 messages are waiting to be judged or sent."
      - alert: ReknitRefusingMessages
        expr: rate(reknit_dropped_total{reason=~"malformed|ambiguous|unknown_alias|mapping|limit|max_sensors|error|output_.*"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Messages are refused ({{ $labels.reason }}); the status page lists their topics."
      - alert: ReknitDiskLimit
        expr: >-
          increase(reknit_dropped_total{reason=~"disk_.*"}[15m]) > 0
          or (reknit_dropped_total{reason=~"disk_.*"} > 0 unless reknit_dropped_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "Messages were dropped for lack of disk space."

  - name: reknit-networks
    rules:
      - alert: ReknitNetworkSilent
        expr: time() - reknit_last_reading_timestamp_seconds > clamp_min(10 * reknit_step_seconds, 900)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nothing has come from the network {{ $labels.network }} for ten steps."
      - alert: ReknitTrainingFails
        expr: >-
          increase(reknit_trainings_total{outcome="failed"}[6h]) > 1
          unless ignoring (outcome) increase(reknit_trainings_total{outcome="adopted"}[6h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Training keeps failing for {{ $labels.network }}; its old model, if any, is serving."
      - alert: ReknitEstimatesPoor
        expr: reknit_estimate_error_ratio > 1.25 * reknit_last_value_error_ratio and reknit_estimate_error_ratio > 0.05
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Estimates for {{ $labels.network }} are worse than repeating the last value."

  - name: reknit-sensors
    interval: 15s
    rules:
      # It may be a fire, so this waits for one minute of the last five. Unlike `for`, that is not reset by a dropped
      # reading, and still fires if the sensor then dies.
      - alert: ReknitSensorSuspect
        expr: count_over_time((reknit_sensor_state == 6)[5m:15s]) >= 4
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.quantity }} reads unexpectedly: a real event, or a fault. Check the place."
      - alert: ReknitSensorFaulty
        expr: reknit_sensor_state == 4
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.quantity }} reads wrongly; estimates are published instead."
      - alert: ReknitSensorMissing
        expr: reknit_sensor_state == 3
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.quantity }} is silent; estimates are published instead."
      - alert: ReknitSensorLost
        expr: reknit_sensor_state == 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.quantity }} can no longer be estimated."
