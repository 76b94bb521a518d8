groups:
  - name: kuntur
    rules:
      # A standby manager does not answer, so it is enough that one target does.
      - alert: KunturManagerDown
        expr: max by (job) (up{job="kuntur"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No manager answers. Run 'kuntur status' there, and check that the token has not expired.
      - alert: KunturStoreFull
        expr: kuntur_store_writable == 0
        labels: {severity: critical}
        annotations:
          summary: The queue cannot be stored, so no job starts. Free space in SPOOL.
      - alert: KunturStoreFillingUp
        expr: predict_linear(kuntur_store_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate the store's disk is full within six hours.
      - alert: KunturAccessPointAway
        # One that was retired long ago is still away, so this looks for a drop.
        expr: kuntur_access_points{state="connected"} < max_over_time(kuntur_access_points{state="connected"}[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An access point has left. Its jobs cannot move files.
      - alert: KunturEventsNotLogged
        expr: min_over_time(kuntur_outbox_parcels[15m]) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Job events are piling up unlogged. Look in AccessLog for a log that cannot be written.
      - alert: KunturMachinesInTrouble
        expr: kuntur_machines{state=~"lost|closed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Machines that are {{ $labels.state }}: {{ $value }}. The dashboard names them."
      - alert: KunturCapacityDropped
        expr: kuntur_cores < 0.75 * max_over_time(kuntur_cores[2h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pool has lost over a quarter of its cores.
      - alert: KunturNothingRuns
        expr: kuntur_jobs{state="idle"} > 0 and ignoring (state) kuntur_claimed_cores == 0 and ignoring (state) increase(kuntur_runs_total[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait while every core is free. Run 'kuntur why' on one.
      - alert: KunturManyJobsHeld
        expr: kuntur_jobs{state="held"} > 100 and ignoring (state) kuntur_jobs{state="held"} > ignoring (state) 0.25 * sum without (state) (kuntur_jobs)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the queue is held. The dashboard groups the holds by cause.
      - alert: KunturWorkLost
        expr: increase(kuntur_lost_core_seconds_total[6h]) > 0.2 * increase(kuntur_claimed_core_seconds_total[6h])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of recent core time went to runs that were evicted or failed to finish.
