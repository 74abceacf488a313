# A watched job. Give its watch the same schedule and zone, and put the key in a secret:
#   tocsin watch set nightly-report --cron '0 3 * * *' --timezone Europe/Helsinki
#   kubectl create secret generic nightly-report --from-literal TOCSIN_KEY=...
# The job's image needs the tocsin command: pip install it there.
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly-report}
spec:
  schedule: 0 3 * * *
  timeZone: Europe/Helsinki
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          containers:
            - name: report
              image: tocsin:local
              command: [tocsin, run, --, sh, -c, echo the report is done]
              env: [{name: TOCSIN_URL, value: "http://tocsin:8470"}]
              envFrom: [{secretRef: {name: nightly-report}}]
