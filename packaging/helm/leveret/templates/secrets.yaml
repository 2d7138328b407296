{{- $generated := dict }}
{{- if not .Values.admin.existingSecret }}
{{- $_ := set $generated "-admin" .Values.admin.key }}
{{- end }}
{{- if and (include "leveret.clustered" .) (not .Values.clusterSecret.existingSecret) }}
{{- $_ := set $generated "-cluster" .Values.clusterSecret.key }}
{{- end }}
{{- range $suffix, $key := $generated }}
{{- $installed := lookup "v1" "Secret" $.Release.Namespace (print (include "leveret.name" $) $suffix) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "leveret.metadata" (dict "root" $ "suffix" $suffix) | nindent 2 }}
  annotations:
    # The volumes outlive the release, and need this.
    helm.sh/resource-policy: keep
# `helm template` cannot look up the installed value, and makes a new one. Applying that must fail, not split the cluster.
immutable: true
data:
  {{ $key | quote }}: {{ dig "data" $key (randAlphaNum 40 | b64enc) $installed | quote }}
{{- end }}
{{- with .Values.definitions }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "leveret.metadata" (dict "root" $ "suffix" "-definitions") | nindent 2 }}
data:
  definitions.json: {{ b64enc . | quote }}
{{- end }}
