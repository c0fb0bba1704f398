{{- if .Values.autoscaling.enabled }}
{{- include "sluice.needsMonitor" (dict "root" . "name" "autoscaling") }}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
{{- $series := include "sluice.series" . }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "sluice.metadata" (dict "root" . "suffix" "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "sluice.name" . }}-worker
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling.prometheusURL is needed" .Values.autoscaling.prometheusURL | quote }}
        # How many workers the open calls would fill. KEDA divides that by the threshold.
        query: {{ printf "sum(avg_over_time(sluice_worker_calls{%s}[1m])) / max(sluice_worker_max_calls{%s})" $series $series | quote }}
        threshold: {{ quote .Values.autoscaling.targetUse }}
        # A failed scrape is not an idle cluster.
        ignoreNullValues: "false"
{{- end }}
