# Alert rules for the controllers. They assume the scrape job is called "stackop".
groups:
  - name: stackop
    rules:
      - alert: StackopNoController
        expr: absent(stackop_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No stackop controller is working, so nothing is deployed or corrected.
          description: Workloads are not affected. Run `stackop doctor`.

      - alert: StackopControllerNotReady
        expr: stackop_ready == 0 or up{job="stackop"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The controller at {{ $labels.instance }} cannot take on work.
          description: Its manager may be cut off. Run `stackop doctor`.

      - alert: StackopRevisionFailed
        expr: max by (stack, phase) (stackop_stack_phase{phase=~"Failed|Invalid"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The newest revision of {{ $labels.stack }} is {{ $labels.phase }}.
          description: Run `stackop status {{ $labels.stack }}`.

      - alert: StackopStackDegraded
        # A crash loop recovers now and then, which would reset a plain `for`.
        expr: max by (stack) (avg_over_time(stackop_stack_unhealthy_services[5m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A service of {{ $labels.stack }} lacks tasks.
          description: Run `stackop status {{ $labels.stack }}`.

      - alert: StackopRolloutSlow
        expr: max by (stack) (stackop_stack_phase{phase=~"Progressing|Canary|Promoting|Deleting"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.stack }} has been changing for an hour.'
          description: Run `stackop status {{ $labels.stack }}`.

      - alert: StackopWaitingForAPerson
        expr: max by (stack) (stackop_stack_phase{phase=~"AwaitingPromotion|Orphaned"} or stackop_stack_held_services) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.stack }} awaits promotion, is held, or has no manifest.'
          description: Run `stackop status {{ $labels.stack }}`.

      - alert: StackopDrift
        expr: max by (stack) (stackop_stack_drifted_services) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A service of {{ $labels.stack }} differs from its manifest.
          description: Run `stackop status {{ $labels.stack }}`.

      - alert: StackopStackBlocked
        expr: max by (stack) (stackop_stack_blocked) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The controllers cannot go on with {{ $labels.stack }}, and its status is out of date.
          description: Run `stackop doctor`.

      - alert: StackopTooManyWrites
        # The window is short, so that one large deploy has left it long before the alert is due.
        expr: sum by (stack) (rate(stackop_stack_writes_total[3m])) > 0.75
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The controllers keep writing to the swarm for {{ $labels.stack }}, which loads every manager.
          description: Run `stackop status {{ $labels.stack }}`. `docker events -f scope=swarm` shows what is written.

      - alert: StackopEngineErrors
        expr: >-
          sum by (instance) (rate(stackop_engine_calls_total{outcome="unknown", call!="ResolveImage"}[5m]))
          / sum by (instance) (rate(stackop_engine_calls_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The manager of {{ $labels.instance }} leaves more than a tenth of its calls unanswered.
          description: Check the quorum with `docker node ls`.

      - alert: StackopWebhookDown
        expr: sum(stackop_notifications_pending) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Notifications are not reaching the webhook.
          description: The reason is in `docker service logs stackop`.

      - alert: StackopSourceFailed
        expr: max by (source, phase) (stackop_source_phase{phase=~"Failed|Invalid"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Source {{ $labels.source }} is {{ $labels.phase }}, so the swarm may not run what git has.
          description: Run `stackop source status {{ $labels.source }}`.

      - alert: StackopSourceSuspended
        expr: max by (source) (stackop_source_phase{phase="Suspended"}) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: The Source {{ $labels.source }} has been suspended for a day.
          description: Run `stackop source resume {{ $labels.source }}`.

      - alert: StackopForgeDown
        expr: max by (source) (stackop_source_forge_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The commit statuses of {{ $labels.source }} are not reaching its forge.
          description: Run `stackop source status {{ $labels.source }}`.

      - alert: StackopFollowedImageFailing
        expr: max by (stack) (stackop_followed_images_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A registry does not answer, so {{ $labels.stack }} gets no new images.
          description: Run `stackop status {{ $labels.stack }}`.
