# For promtool test rules.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'belay_release_hold_age_seconds{namespace="prod", name="shop", phase="Paused"}', values: 0+60x300}
      - {series: 'belay_release_phase{namespace="prod", name="shop", phase="Paused"}', values: 1+0x300}
      - {series: 'belay_release_condition{namespace="prod", name="shop", type="Ready"}', values: 0+0x300}
      - {series: 'belay_release_hold_age_seconds{namespace="prod", name="cart", phase="AwaitingApproval"}', values: 0+60x300}
      - {series: 'belay_release_hold_age_seconds{namespace="prod", name="frozen", phase="Waiting"}', values: 0+60x300}
      - {series: 'belay_release_phase{namespace="prod", name="frozen", phase="Waiting"}', values: 1+0x300}
      - {series: 'belay_release_condition{namespace="prod", name="frozen", type="Ready"}', values: 0+0x300}
      - {series: 'belay_release_phase{namespace="prod", name="db", phase="Succeeded"}', values: 1+0x300}
      - {series: 'belay_release_condition{namespace="prod", name="db", type="Ready"}', values: 0+0x300}
      - {series: 'belay_release_condition{namespace="prod", name="db", type="Drifted"}', values: 1+0x300}
      - {series: belay_reminder_failures_total, values: 0+0x30 1+1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: BelayReleasePaused, exp_alerts: []}
      - eval_time: 20m
        alertname: BelayReleasePaused
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod, name: shop, phase: Paused}
            exp_annotations:
              summary: shop in prod has been paused for 20m 0s.
              description: "To see why: belay status shop -n prod"
      - {eval_time: 3h, alertname: BelayApprovalOverdue, exp_alerts: []}
      - eval_time: 5h
        alertname: BelayApprovalOverdue
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, name: cart, phase: AwaitingApproval}
            exp_annotations: {summary: cart in prod has awaited approval for 5h 0m 0s.}
      - {eval_time: 20m, alertname: BelayReleaseNotReady, exp_alerts: []}
      - eval_time: 40m
        alertname: BelayReleaseNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, name: db, type: Ready}
            exp_annotations: {summary: db in prod has not been ready for 30 minutes.}
      - eval_time: 2h
        alertname: BelayReleaseDrifted
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, name: db, type: Drifted}
            exp_annotations: {summary: db in prod differs from its deployed revision.}
      - {eval_time: 25m, alertname: BelayRemindersFailing, exp_alerts: []}
      - eval_time: 45m
        alertname: BelayRemindersFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Belay's controller cannot work out or deliver its reminders. Its log says why."}
      - {eval_time: 1h, alertname: BelayControllerAbsent, exp_alerts: []}
      - eval_time: 2h
        alertname: BelayControllerAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of Belay's controller is leading, so nothing is deployed and nobody is reminded."}
