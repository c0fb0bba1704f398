{{/* Short enough for the longest suffix, "-dashboard", within 63 characters. */}}
{{- define "sluice.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sluice" .Release.Name) (contains "sluice" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sluice.labels" -}}
{{ include "sluice.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root, a suffix for the name, and further labels. */}}
{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "sluice.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* The labels that Prometheus gives this release's series, by way of the ServiceMonitor. */}}
{{- define "sluice.series" -}}
job="{{ include "sluice.name" . }}-metrics", namespace="{{ .Release.Namespace }}"
{{- end }}

{{/* Takes a value's name and the root. */}}
{{- define "sluice.needsMonitor" -}}
{{- if not .root.Values.serviceMonitor.enabled }}
{{- fail (printf "%s reads the series that the ServiceMonitor collects: set serviceMonitor.enabled" .name) }}
{{- end }}
{{- end }}

{{/* config.timeouts.shutdown in whole seconds, rounded up. Only the date functions can parse a duration. */}}
{{- define "sluice.shutdownSeconds" -}}
{{- $start := toDate "2006" "2000" -}}
{{- $end := $start | mustDateModify (dig "timeouts" "shutdown" "25s" .Values.config) | mustDateModify "999ms" -}}
{{- sub (unixEpoch $end) (unixEpoch $start) -}}
{{- end }}

{{/* Takes a size such as 512MiB, 1Gi or 2G, and gives its bytes. It gives 0 for a variable. */}}
{{- define "sluice.bytes" -}}
{{- $text := toString . | lower | nospace | trimSuffix "b" -}}
{{- $unit := regexFind "[kmgt]i?$" $text -}}
{{- $factors := dict "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
{{- mulf (trimSuffix $unit $text | float64) (get $factors $unit | default 1) -}}
{{- end }}

{{/* One file serves all roles, because a role expands only the variables that it uses. */}}
{{- define "sluice.config" -}}
{{- $nats := dict "url" .Values.nats.url "replicas" .Values.nats.replicas -}}
{{- $monitor := .Values.nats.monitorUrl | default (ternary "http://nats-headless:8222" "none" (eq .Values.nats.url "nats://nats:4222")) -}}
{{- if ne $monitor "none" -}}
{{- $nats = set $nats "monitor_url" $monitor -}}
{{- end -}}
{{- if eq .Values.nats.auth "password" -}}
{{- $nats = merge $nats (dict "user" "${NATS_USER}" "password" "${NATS_PASSWORD}") -}}
{{- else if eq .Values.nats.auth "token" -}}
{{- $nats = set $nats "token" "${NATS_TOKEN}" -}}
{{- else if eq .Values.nats.auth "creds" -}}
{{- $nats = set $nats "creds_file" "/run/sluice/nats/nats.creds" -}}
{{- end -}}
{{- if .Values.nats.tls.caSecretName -}}
{{- $nats = merge $nats (dict "tls" (dict "ca_file" "/run/sluice/nats-ca/ca.crt")) -}}
{{- end -}}
{{- if .Values.nats.tls.clientSecretName -}}
{{- $nats = merge $nats (dict "tls" (dict "cert_file" "/run/sluice/nats-client/tls.crt" "key_file" "/run/sluice/nats-client/tls.key")) -}}
{{- end -}}
{{- $config := dict "listen" "0.0.0.0:8080" "data_dir" "/tmp/sluice" "nats" $nats "database" (dict "url" "${DATABASE_URL}") "admin_key" "${SLUICE_ADMIN_KEY}" -}}
{{- if not .Values.config.providers -}}
{{- $config = set $config "providers" (dict "openai" (dict "api_key" "${OPENAI_API_KEY}")) -}}
{{- end -}}
{{- merge $config .Values.config | toYaml -}}
{{- end }}

{{/*
Takes the root and a role. Gives what that role's pods read only as they start: the settings that need
a restart, and the names of the role's variables, since a running pod cannot get a new one.
*/}}
{{- define "sluice.readAtStart" -}}
{{- $config := include "sluice.config" .root | fromYaml -}}
{{- $fixed := pick $config "listen" "data_dir" "nats" "database" -}}
{{- range $section, $keys := dict "jobs" (list "lease" "max_queued" "max_lanes" "max_response_ids") "usage" (list "max_buffer") "log" (list "format") -}}
{{- range $key := $keys -}}
{{- $_ := set $fixed (printf "%s.%s" $section $key) (get (get $config $section | default dict) $key) -}}
{{- end -}}
{{- end -}}
{{- if ne .role "edge" -}}
{{- $_ := unset $config "keys" -}}
{{- end -}}
{{- if ne .role "worker" -}}
{{- range $name, $provider := $config.providers -}}
{{- $_ := set $config.providers $name (omit ($provider | default dict) "api_key" "api_key_file" "base_url" "headers") -}}
{{- end -}}
{{- end -}}
{{- set $fixed "variables" (regexFindAll "\\$\\{\\w+\\}" (toJson $config) -1 | uniq | sortAlpha) | toJson -}}
{{- end }}
