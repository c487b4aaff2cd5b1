# For `promtool test rules`. Each rule is silent at one time, and fires a minute later.
rule_files: [../../dashboards/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'picket_enforcing{instance="a"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {alertname: PicketNotEnforcing, eval_time: 3m, exp_alerts: []}
      - alertname: PicketNotEnforcing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "The kernel on a did not refuse picket's canary. Run `picket doctor`."

  - interval: 1m
    input_series:
      - {series: 'picket_verdicts_total{instance="a",verdict="deny",class="TRIPWIRE"}', values: 4 4 0 0 1 1}
      - {series: 'picket_verdicts_total{instance="a",verdict="deny",class="BLOCKED_PATH"}', values: 0+9x5}
    alert_rule_test:
      - {alertname: PicketTripwire, eval_time: 3m, exp_alerts: []}
      - alertname: PicketTripwire
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "A sandbox on a set off a tripwire. Run `picket report --class TRIPWIRE`."

  - interval: 1m
    input_series:
      - {series: 'picket_log_failing{instance="a"}', values: 0 1 0 1 1}
    alert_rule_test:
      - {alertname: PicketLogFailing, eval_time: 3m, exp_alerts: []}
      - alertname: PicketLogFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "The log on a cannot be written. Enforcement goes on; check the disk."

  - interval: 1m
    input_series:
      - {series: 'picket_up{instance="a"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {alertname: PicketDown, eval_time: 4m, exp_alerts: []}
      - alertname: PicketDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "picket on a does not answer. Live sandboxes stay confined."

  - interval: 1m
    input_series:
      - {series: 'up{instance="a",job="picket"}', values: 1 0 1 0 0 0}
      - {series: 'up{instance="b",job="other"}', values: 0x5}
    alert_rule_test:
      - {alertname: PicketDown, eval_time: 4m, exp_alerts: []}
      - alertname: PicketDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, job: picket, severity: warning}
            exp_annotations:
              summary: "picket on a does not answer. Live sandboxes stay confined."

  - interval: 1m
    input_series:
      - {series: 'picket_lost_total{instance="a",verdict="deny",cause="overflow"}', values: 0 0 0 7}
      - {series: 'picket_lost_total{instance="a",verdict="allow",cause="overflow"}', values: 0+9x3}
    alert_rule_test:
      - {alertname: PicketDenialsLost, eval_time: 2m, exp_alerts: []}
      - alertname: PicketDenialsLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "Some denials on a were counted, but have no record."

  - interval: 1m
    input_series:
      - {series: 'picket_ring_peak_bytes{instance="a"}', values: 10x5 20x5}
      - {series: 'picket_ring_size_bytes{instance="a"}', values: 100x11}
    alert_rule_test:
      - {alertname: PicketRingFilling, eval_time: 10m, exp_alerts: []}
      - alertname: PicketRingFilling
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The daemon on a is falling behind the kernel's events."

  - interval: 1m
    input_series:
      - {series: 'picket_verdicts_total{instance="a",verdict="deny",class="RETRY_EXHAUSTED"}', values: 0 0 0 1}
      - {series: 'picket_verdicts_total{instance="a",verdict="deny",class="SCOPE_ESCAPE"}', values: 0+9x3}
    alert_rule_test:
      - {alertname: PicketRetryStorm, eval_time: 2m, exp_alerts: []}
      - alertname: PicketRetryStorm
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "A sandbox on a keeps repeating a denied action. Run `picket why`."

  - interval: 1m
    input_series:
      - {series: 'picket_sandboxes{instance="a",mode="enforce"}', values: 900x11}
      - {series: 'picket_sandboxes{instance="a",mode="audit"}', values: 0x5 50x5}
      - {series: 'picket_sandboxes_limit{instance="a"}', values: 1024x11}
    alert_rule_test:
      - {alertname: PicketSandboxesNearLimit, eval_time: 10m, exp_alerts: []}
      - alertname: PicketSandboxesNearLimit
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "a will soon refuse new sandboxes. Run `picket ps`."
