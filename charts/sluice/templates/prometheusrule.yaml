{{- if .Values.prometheusRule.enabled }}
{{- include "sluice.needsMonitor" (dict "root" . "name" "prometheusRule") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "sluice.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="sluice"` (include "sluice.series" .) | fromYaml | toYaml | nindent 2 }}
{{- end }}
