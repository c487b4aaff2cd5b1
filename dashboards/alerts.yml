# Prometheus alert rules for `picket metrics --listen`. They expect the scrape job to be called "picket".
groups:
  - name: picket
    rules:
      - alert: PicketNotEnforcing
        expr: picket_enforcing == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The kernel on {{ $labels.instance }} did not refuse picket's canary. Run `picket doctor`."

      - alert: PicketTripwire
        expr: sum by (instance) (increase(picket_verdicts_total{class="TRIPWIRE"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A sandbox on {{ $labels.instance }} set off a tripwire. Run `picket report --class TRIPWIRE`."

      - alert: PicketLogFailing
        expr: picket_log_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The log on {{ $labels.instance }} cannot be written. Enforcement goes on; check the disk."

      - alert: PicketDown
        expr: picket_up == 0 or up{job="picket"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "picket on {{ $labels.instance }} does not answer. Live sandboxes stay confined."

      - alert: PicketDenialsLost
        expr: sum by (instance) (increase(picket_lost_total{verdict="deny"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some denials on {{ $labels.instance }} were counted, but have no record."

      # One sandbox begins to lose allowed events when it has filled 19% of the ring.
      - alert: PicketRingFilling
        expr: picket_ring_peak_bytes / picket_ring_size_bytes > 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The daemon on {{ $labels.instance }} is falling behind the kernel's events."

      - alert: PicketRetryStorm
        expr: sum by (instance) (increase(picket_verdicts_total{class="RETRY_EXHAUSTED"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A sandbox on {{ $labels.instance }} keeps repeating a denied action. Run `picket why`."

      - alert: PicketSandboxesNearLimit
        expr: sum by (instance) (picket_sandboxes) / max by (instance) (picket_sandboxes_limit) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse new sandboxes. Run `picket ps`."
