# Example alert rules for Belay's controller. With the Prometheus operator, this is the spec of a PrometheusRule.
#
# Belay's metrics have the labels namespace and name. Scrape them with honor_labels, or the controller's own namespace
# takes the place of the release's.
groups:
  - name: belay
    rules:
      - alert: BelayReleasePaused
        expr: belay_release_hold_age_seconds{phase="Paused"} > 900
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.namespace }} has been paused for {{ $value | humanizeDuration }}."
          description: "To see why: belay status {{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: BelayApprovalOverdue
        expr: belay_release_hold_age_seconds{phase="AwaitingApproval"} > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.namespace }} has awaited approval for {{ $value | humanizeDuration }}."
      # A release that is on hold is left to the two rules above, and one that waits for a freeze needs nobody.
      - alert: BelayReleaseNotReady
        expr: |
          belay_release_condition{type="Ready"} == 0
            unless on (namespace, name) belay_release_phase{phase=~"Waiting|Paused|AwaitingApproval|Suspended"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.namespace }} has not been ready for 30 minutes."
      - alert: BelayReleaseDrifted
        expr: belay_release_condition{type="Drifted"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.namespace }} differs from its deployed revision."
      - alert: BelayRemindersFailing
        expr: increase(belay_reminder_failures_total[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Belay's controller cannot work out or deliver its reminders. Its log says why.
      # Only the leader has this metric.
      - alert: BelayControllerAbsent
        expr: absent(belay_reminder_failures_total)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Belay's controller is leading, so nothing is deployed and nobody is reminded.
