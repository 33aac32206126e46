rule_files: [../../../config/prometheus/alerts.yaml]
tests:
  - name: a takeover moves a stack's series to another replica, and the alert stays
    interval: 1m
    input_series:
      - {series: 'stackop_ready{instance="b"}', values: 1x30}
      - {series: 'stackop_stack_drifted_services{instance="a", stack="shop"}', values: 1x9 stale}
      - {series: 'stackop_stack_drifted_services{instance="b", stack="shop"}', values: _x10 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: StackopDrift}
      - {eval_time: 16m, alertname: StackopNoController}
      - eval_time: 16m
        alertname: StackopDrift
        exp_alerts:
          - exp_labels: {severity: warning, stack: shop}
            exp_annotations:
              summary: A service of shop differs from its manifest.
              description: Run `stackop status shop`.
  - name: controllers that are up but cut off count for nothing
    interval: 1m
    input_series:
      - {series: 'stackop_ready{instance="a"}', values: 0x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: StackopNoController
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No stackop controller is working, so nothing is deployed or corrected.
              description: Workloads are not affected. Run `stackop doctor`.
