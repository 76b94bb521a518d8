# For `promtool test rules`. A sound pool raises no alert, and one with every trouble raises each.
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - name: a sound pool, with a standby manager and a retired access point
    interval: 1m
    input_series:
      - {series: 'up{job="kuntur",instance="a"}', values: 1x120}
      - {series: 'up{job="kuntur",instance="b"}', values: 0x120}
      - {series: kuntur_store_writable, values: 1x120}
      - {series: kuntur_store_free_bytes, values: 1000000-10x120}
      - {series: 'kuntur_access_points{state="connected"}', values: 1x120}
      - {series: 'kuntur_access_points{state="away"}', values: 1x120}
      - {series: kuntur_outbox_parcels, values: 3x120}
      - {series: 'kuntur_machines{state="lost"}', values: 0x120}
      - {series: 'kuntur_machines{state="full"}', values: 9x120}
      - {series: kuntur_cores, values: 100x60 90x60}
      - {series: kuntur_claimed_cores, values: 0x120}
      - {series: kuntur_runs_total, values: 0+5x120}
      - {series: 'kuntur_jobs{state="idle"}', values: 1000x120}
      - {series: 'kuntur_jobs{state="held"}', values: 200x120}
      - {series: kuntur_claimed_core_seconds_total, values: 0+100x120}
      - {series: kuntur_lost_core_seconds_total, values: 0+10x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
  - name: a pool with every trouble
    interval: 1m
    input_series:
      - {series: 'up{job="kuntur",instance="a"}', values: 0x120}
      - {series: kuntur_store_writable, values: 0x120}
      - {series: kuntur_store_free_bytes, values: 2000-10x120}
      - {series: 'kuntur_access_points{state="connected"}', values: 2x60 1x60}
      - {series: kuntur_outbox_parcels, values: 500x120}
      - {series: 'kuntur_machines{state="lost"}', values: 1x120}
      - {series: kuntur_cores, values: 100x60 50x60}
      - {series: kuntur_claimed_cores, values: 0x120}
      - {series: kuntur_runs_total, values: 7x120}
      - {series: 'kuntur_jobs{state="idle"}', values: 100x120}
      - {series: 'kuntur_jobs{state="held"}', values: 200x120}
      - {series: kuntur_claimed_core_seconds_total, values: 0+100x120}
      - {series: kuntur_lost_core_seconds_total, values: 0+50x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="KunturManagerDown"}', value: 1}
          - {labels: '{alertname="KunturStoreFull"}', value: 1}
          - {labels: '{alertname="KunturStoreFillingUp"}', value: 1}
          - {labels: '{alertname="KunturAccessPointAway"}', value: 1}
          - {labels: '{alertname="KunturEventsNotLogged"}', value: 1}
          - {labels: '{alertname="KunturMachinesInTrouble"}', value: 1}
          - {labels: '{alertname="KunturCapacityDropped"}', value: 1}
          - {labels: '{alertname="KunturNothingRuns"}', value: 1}
          - {labels: '{alertname="KunturManyJobsHeld"}', value: 1}
          - {labels: '{alertname="KunturWorkLost"}', value: 1}
