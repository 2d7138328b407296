{{- /* A single node has no spare, so a budget could only block every drain. */ -}}
{{- if and (include "leveret.clustered" .) .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "leveret.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "leveret.selector" . | nindent 6 }}
{{- end }}
