apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "leveret.metadata" (dict "root" .) | nindent 2 }}
data:
  leveret.toml: |
    {{- include "leveret.settings" . | nindent 4 }}
