# For `promtool test rules`. In each case instance "bad" must alert and instance "good" must not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: the daemon
    interval: 1m
    input_series:
      - {series: 'up{job="reknit", instance="bad"}', values: 0x60}
      - {series: 'up{job="reknit", instance="good"}', values: 1x59 0}
      - {series: 'reknit_ready{instance="bad"}', values: 0x60}
      - {series: 'reknit_ready{instance="good"}', values: 1x59 0}
      - {series: 'reknit_output_connected{instance="bad"}', values: 0x60}
      - {series: 'reknit_output_connected{instance="good"}', values: 1x57 0x2}
      - {series: 'reknit_broker_connections_total{instance="bad"}', values: 1+2x60}
      - {series: 'reknit_broker_connections_total{instance="good"}', values: 1x55 3x4}
      - {series: 'reknit_backlog_messages{instance="bad"}', values: 0+500x60}
      - {series: 'reknit_outbox_messages{instance="bad"}', values: 0x60}
      - {series: 'reknit_backlog_messages{instance="good"}', values: 0x57 50000x2}
      - {series: 'reknit_outbox_messages{instance="good"}', values: 0x60}
      - {series: 'reknit_dropped_total{instance="bad", reason="malformed"}', values: 0+1x60}
      - {series: 'reknit_dropped_total{instance="good", reason="malformed"}', values: 0x50 1x9}
      - {series: 'reknit_dropped_total{instance="good", reason="command"}', values: 0+9x60}
      - {series: 'reknit_dropped_total{instance="bad", reason="disk_limit"}', values: _x55 7x5}
      - {series: 'reknit_dropped_total{instance="good", reason="disk_limit"}', values: 7x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="ReknitDown", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitNotReady", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitOutputDown", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitReconnecting", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitFallingBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitRefusingMessages", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitDiskLimit", instance="bad"}', value: 1}

  - name: networks and sensors
    interval: 5m
    input_series:
      - {series: 'reknit_last_reading_timestamp_seconds{instance="bad", network="n"}', values: 60x84}
      - {series: 'reknit_step_seconds{instance="bad", network="n"}', values: 60x84}
      - {series: 'reknit_last_reading_timestamp_seconds{instance="good", network="daily"}', values: 60x84}
      - {series: 'reknit_step_seconds{instance="good", network="daily"}', values: 86400x84}
      - {series: 'reknit_trainings_total{instance="bad", network="n", outcome="failed"}', values: 0+1x84}
      - {series: 'reknit_trainings_total{instance="bad", network="n", outcome="adopted"}', values: 3x84}
      - {series: 'reknit_trainings_total{instance="good", network="n", outcome="failed"}', values: 0+1x84}
      - {series: 'reknit_trainings_total{instance="good", network="n", outcome="adopted"}', values: 0+1x84}
      - {series: 'reknit_estimate_error_ratio{instance="bad", network="n"}', values: 0.4x84}
      - {series: 'reknit_last_value_error_ratio{instance="bad", network="n"}', values: 0.2x84}
      - {series: 'reknit_estimate_error_ratio{instance="good", network="n"}', values: 0.1x84}
      - {series: 'reknit_last_value_error_ratio{instance="good", network="n"}', values: 0.2x84}
      - {series: 'reknit_sensor_state{instance="bad", device="a", quantity="q"}', values: 3x84}
      - {series: 'reknit_sensor_state{instance="bad", device="b", quantity="q"}', values: 4x84}
      - {series: 'reknit_sensor_state{instance="bad", device="c", quantity="q"}', values: 5x84}
      - {series: 'reknit_sensor_state{instance="good", device="a", quantity="q"}', values: 0x82 4x1}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="ReknitNetworkSilent", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitTrainingFails", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitEstimatesPoor", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitSensorMissing", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitSensorFaulty", instance="bad"}', value: 1}
          - {labels: '{alertname="ReknitSensorLost", instance="bad"}', value: 1}
    alert_rule_test:
      - alertname: ReknitSensorLost
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, device: c, quantity: q}
            exp_annotations: {summary: "c/q can no longer be estimated."}

  - name: a suspect alerts within about a minute, even if it drops readings or then dies, and a blip does not
    interval: 15s
    input_series:
      - {series: 'reknit_sensor_state{device="fire", quantity="q"}', values: 0x39 6x40}
      - {series: 'reknit_sensor_state{device="lossy", quantity="q"}', values: 0x39 6 6 3 6 6 3 6 6 3 6 6 0x30}
      - {series: 'reknit_sensor_state{device="burnt", quantity="q"}', values: 0x39 6x3 3x36}
      - {series: 'reknit_sensor_state{device="blip", quantity="q"}', values: 0x39 6 6 0x38}
      - {series: 'reknit_sensor_state{device="repaired", quantity="q"}', values: 0x39 4x40}
    promql_expr_test:
      - expr: count by (device) (ALERTS{alertname="ReknitSensorSuspect", alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{device="fire"}', value: 1}
          - {labels: '{device="lossy"}', value: 1}
          - {labels: '{device="burnt"}', value: 1}
    alert_rule_test:
      - alertname: ReknitSensorSuspect
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, device: fire, quantity: q}
            exp_annotations: {summary: "fire/q reads unexpectedly: a real event, or a fault. Check the place."}
