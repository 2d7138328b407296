{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "leveret.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "leveret.selector" . | nindent 6 }}
      app.kubernetes.io/component: nodes
  endpoints:
    - port: monitor
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The shipped rules take a job for one cluster, and an instance for one node. A pod's address does not last.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ print .Release.Namespace "/" (include "leveret.name" .) | quote }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
{{- with .Values.prometheusRule.rules }}
{{- $file := fromYaml . }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "leveret.metadata" (dict "root" $ "labels" $.Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- required (print "prometheusRule.rules is not the text of a rule file; give it with --set-file: " ($file.Error | default "it has no groups")) $file.groups | toYaml | nindent 4 }}
{{- end }}
