{{- if has .Values.worker.secretName (list .Values.edge.secretName .Values.database.secretName) }}
{{- fail "worker.secretName must name a Secret of its own, or workers would hold the edge's keys or the database's URL" }}
{{- end }}
{{- range $role := list "edge" "worker" "recorder" }}
{{- $own := index $.Values $role }}
{{- $bodies := dig "memory" "max_bodies" 0 $.Values.config | include "sluice.bytes" | float64 }}
{{- $limit := dig "limits" "memory" 0 ($own.resources | default dict) | include "sluice.bytes" | float64 }}
{{- if and (ne $role "recorder") $limit (gt (mulf $bodies 2) $limit) }}
{{- fail (printf "%s.resources.limits.memory must be at least twice config.memory.max_bodies" $role) }}
{{- end }}
{{- $component := dict "app.kubernetes.io/component" $role }}
{{- $selector := merge (include "sluice.selector" $ | fromYaml) $component }}
{{- $preStop := $own.preStopSeconds | default 0 | int }}
{{- $natsSecret := $own.natsSecretName | default $.Values.nats.secretName }}
{{- $account := $own.serviceAccount | default dict }}
{{- $accountName := $account.name | default (ternary (printf "%s-%s" (include "sluice.name" $) $role) "" ($account.create | default false)) }}
{{- $annotations := dict "checksum/config" (include "sluice.readAtStart" (dict "root" $ "role" $role) | sha256sum) }}
{{- with $account.annotations }}
{{- if not $account.create }}
{{- fail "worker.serviceAccount.annotations need worker.serviceAccount.create; annotate an account that exists yourself" }}
{{- end }}
{{- /* The clouds read them only as a pod is made. */}}
{{- $_ := set $annotations "checksum/identity" (toJson . | sha256sum) }}
{{- end }}
{{- /* The Secrets that become folders in /run/sluice. */}}
{{- $files := dict }}
{{- if eq $.Values.nats.auth "creds" }}
{{- $_ := set $files "nats" (dict "secretName" $natsSecret) }}
{{- end }}
{{- with $.Values.nats.tls.caSecretName }}
{{- /* The same Secret often holds the server's private key. */}}
{{- $_ := set $files "nats-ca" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt"))) }}
{{- end }}
{{- with $.Values.nats.tls.clientSecretName }}
{{- $_ := set $files "nats-client" (dict "secretName" .) }}
{{- end }}
{{- if and (eq $role "worker") $own.secretName }}
{{- $_ := set $files "providers" (dict "secretName" $own.secretName) }}
{{- end }}
{{- if $account.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- merge (dict "name" $accountName "annotations" ($account.annotations | default dict)) (include "sluice.metadata" (dict "root" $ "labels" $component) | fromYaml) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" (dict "root" $ "suffix" $role "labels" $component) | nindent 2 }}
spec:
  {{- if not (and (eq $role "worker") $.Values.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sluice.labels" $ | fromYaml) $component $own.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Pods reload the ConfigMap. They are replaced only for what a reload cannot change. */}}
        {{- merge $annotations $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- /* After the drain a process may take 10 s more to hand back its work; 5 s are to spare. */}}
      terminationGracePeriodSeconds: {{ add $preStop (include "sluice.shutdownSeconds" $) 15 }}
      {{- with $accountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- /* Workload identity needs no token for Kubernetes' own API. */}}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with index $own $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
      containers:
        - name: {{ $role }}
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, --roles, {{ $role }}, --config, /etc/sluice/sluice.yaml, --watch]
          ports:
            - {name: http, containerPort: 8080}
          {{- with $own.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            {{- if ne $role "worker" }}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.database.secretName }}, key: {{ quote $.Values.database.secretKey }}}
            {{- end }}
            {{- range index (dict "password" (list "user" "password") "token" (list "token")) $.Values.nats.auth }}
            - name: NATS_{{ upper . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $natsSecret }}, key: {{ . }}}
            {{- end }}
            {{- with $own.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          {{- if $preStop }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $preStop }}}
          {{- end }}
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- /* The whole folder: Kubernetes never updates a file that is mounted by subPath. */}}
            - {name: config, mountPath: /etc/sluice, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $name, $_ := $files }}
            - {name: {{ $name }}, mountPath: /run/sluice/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "sluice.name" $ }}}
        - name: tmp
          emptyDir: {}
        {{- range $name, $secret := $files }}
        - name: {{ $name }}
          secret: {{ toJson $secret }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" (dict "root" $ "suffix" $role "labels" $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # Pods that wait for NATS must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
{{- end }}
