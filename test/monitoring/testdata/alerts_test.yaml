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
  - name: writes that go on are too many, across a takeover too; a large deploy and a crash loop are not
    interval: 1m
    input_series:
      - {series: 'stackop_stack_writes_total{instance="a", stack="shop"}', values: 0+60x7 stale}
      - {series: 'stackop_stack_writes_total{instance="b", stack="shop"}', values: _x7 0+60x20}
      - {series: 'stackop_stack_writes_total{instance="a", stack="large"}', values: 0 5000x30}
      - {series: 'stackop_stack_writes_total{instance="a", stack="crashing"}', values: 0+30x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: StackopTooManyWrites}
      - eval_time: 14m
        alertname: StackopTooManyWrites
        exp_alerts:
          - exp_labels: {severity: warning, stack: shop}
            exp_annotations:
              summary: The controllers keep writing to the swarm for shop, which loads every manager.
              description: Run `stackop status shop`. `docker events -f scope=swarm` shows what is written.
  - name: a stack that stays blocked
    interval: 1m
    input_series:
      - {series: 'stackop_stack_blocked{instance="a", stack="shop"}', values: 1x10}
      - {series: 'stackop_stack_blocked{instance="a", stack="blog"}', values: 1x3 0x7}
    alert_rule_test:
      - eval_time: 6m
        alertname: StackopStackBlocked
        exp_alerts:
          - exp_labels: {severity: critical, stack: shop}
            exp_annotations:
              summary: The controllers cannot go on with shop, and its status is out of date.
              description: Run `stackop doctor`.
  - name: a Source that stays failed, one that is left suspended, and a forge that stays down
    interval: 1m
    input_series:
      - {series: 'stackop_source_phase{instance="a", source="infra", phase="Failed"}', values: 1x20}
      - {series: 'stackop_source_phase{instance="a", source="blip", phase="Failed"}', values: 1x3 0x17}
      - {series: 'stackop_source_phase{instance="a", source="paused", phase="Suspended"}', values: 1x1500}
      - {series: 'stackop_source_forge_failing{instance="a", source="infra"}', values: 1x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: StackopSourceFailed
        exp_alerts:
          - exp_labels: {severity: warning, source: infra, phase: Failed}
            exp_annotations:
              summary: The Source infra is Failed, so the swarm may not run what git has.
              description: Run `stackop source status infra`.
      - {eval_time: 23h, alertname: StackopSourceSuspended}
      - eval_time: 24h30m
        alertname: StackopSourceSuspended
        exp_alerts:
          - exp_labels: {severity: info, source: paused}
            exp_annotations:
              summary: The Source paused has been suspended for a day.
              description: Run `stackop source resume paused`.
      - eval_time: 16m
        alertname: StackopForgeDown
        exp_alerts:
          - exp_labels: {severity: warning, source: infra}
            exp_annotations:
              summary: The commit statuses of infra are not reaching its forge.
              description: Run `stackop source status infra`.
  - name: a followed image's registry that stays down
    interval: 1m
    input_series:
      - {series: 'stackop_followed_images_failing{instance="a", stack="shop"}', values: 1x40}
      - {series: 'stackop_followed_images_failing{instance="a", stack="blog"}', values: 1x10 0x30}
    alert_rule_test:
      - eval_time: 31m
        alertname: StackopFollowedImageFailing
        exp_alerts:
          - exp_labels: {severity: warning, stack: shop}
            exp_annotations:
              summary: A registry does not answer, so shop gets no new images.
              description: Run `stackop status shop`.
