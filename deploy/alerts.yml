# Prometheus alert rules. List this file under `rule_files`, and call the scrape job `livesysid`.
# Every replica reports the same counts of sessions, so they are taken with `max`, and never summed.
groups:
  - name: livesysid-plants
    rules:
      - alert: LivesysidSensorFault
        expr: max by (job, reason) (livesysid_sessions_needing_attention{reason=~"stuck|absent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A sensor is {{ $labels.reason }} in {{ $value }} of the sessions"
          description: "`livesysid sessions --state attention` names them."
      - alert: LivesysidPlantChanged
        expr: max by (job) (livesysid_sessions_needing_attention{reason="changed"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The plant has changed in {{ $value }} of the sessions"
          description: "Loops that were tuned on the earlier model may need new settings."
      - alert: LivesysidModelDoesNotFit
        expr: max by (job) (livesysid_sessions_needing_attention{reason="no_fit"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The model does not fit in {{ $value }} of the sessions"
          description: "Do not rely on their forecasts. An input may be missing."
      - alert: LivesysidSessionSilent
        expr: max by (job) (livesysid_sessions_needing_attention{reason="silent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No data comes to {{ $value }} of the sessions"
          description: "Check their senders, and delete the sessions that are no longer in use."
      - alert: LivesysidInputsLate
        expr: max by (job) (livesysid_sessions_needing_attention{reason="late_input"}) > 0
        labels: {severity: info}
        annotations:
          summary: "Inputs come too late to be learned in {{ $value }} of the sessions"
          description: "Their `lateness` is shorter than the collector's delay."

  - name: livesysid-service
    rules:
      - alert: LivesysidDown
        expr: up{job="livesysid"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: LivesysidDatabaseAway
        expr: livesysid_live_sessions unless on (job, instance) livesysid_sessions
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its database"
      - alert: LivesysidRequestsFail
        expr: >
          sum by (job) (rate(livesysid_request_seconds_count{status=~"5.."}[5m]))
          > 0.01 * sum by (job) (rate(livesysid_request_seconds_count[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "More than 1% of requests fail"
      - alert: LivesysidStorageDamaged
        expr: increase(livesysid_damaged_snapshots_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has read a damaged snapshot"
          description: "The storage is failing. Check it, and the backups."
