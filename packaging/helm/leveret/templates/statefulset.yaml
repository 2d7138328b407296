{{- include "leveret.check" . -}}
{{- $clustered := include "leveret.clustered" . -}}
{{- $selector := include "leveret.selector" . | fromYaml -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "leveret.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "leveret.name" . }}-nodes
  # No node is ready until the others run. A single node has this too, since it cannot be changed when the node grows.
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
    # Without this, a pod that is deleted during an update may come back from the old template.
    rollingUpdate: {partition: 0}
  {{- if and $clustered .Values.minReadySeconds }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The broker reads these only at its start, so a change must replace the pods. */}}
        {{- $checksum := print (include "leveret.settings" .) .Values.definitions | sha256sum }}
        {{- merge (dict "checksum/settings" $checksum) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      # A Service named leveret would set variables that begin with LEVERET_, as the broker's settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- include "leveret.placement" . | nindent 6 }}
      containers:
        - name: leveret
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- include (ternary "leveret.idle" "leveret.serving" .Values.maintenance) . | nindent 10 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # The volume's root belongs to root and may hold lost+found. One level down, the broker can keep its data private.
            - {name: LEVERET_DATA_DIR, value: /var/lib/leveret/data}
            # These sign in commands such as `kubectl exec POD -- leveret status`.
            - {name: LEVERET_URL, value: "http://127.0.0.1:15672"}
            - {name: LEVERET_USER, value: {{ .Values.admin.user | replace "$" "$$" | quote }}}
            - {name: LEVERET_PASSWORD_FILE, value: /etc/leveret/admin-password-file}
            {{- if and .Values.extraEnv (not .Values.maintenance) }}
            {{- toYaml .Values.extraEnv | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/leveret}
            # With subPath, a renewed certificate would not arrive.
            - {name: files, mountPath: /etc/leveret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: files
          projected:
            defaultMode: 288 # 0440: root owns the files, and the broker reads them through fsGroup
            sources:
              {{- range $setting, $source := include "leveret.files" . | fromYaml }}
              - {{ ternary "secret" "configMap" (hasKey $source "secret") }}:
                  name: {{ $source.secret | default $source.configMap | quote }}
                  items: [{key: {{ $source.key | quote }}, path: {{ $setting }}}]
              {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size | quote }}
