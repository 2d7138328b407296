apiVersion: v1
kind: Service
metadata:
  {{- include "leveret.metadata" (dict "root" .) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.externalTrafficPolicy }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "leveret.selector" . | nindent 4 }}
  ports:
    {{- range include "leveret.clientPorts" . | fromYamlArray }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .name }}}
    {{- end }}
---
# Gives each pod its host name. The metrics need no sign-in, so they are here and not on a Service that may be public.
apiVersion: v1
kind: Service
metadata:
  {{- include "leveret.metadata" (dict "root" . "suffix" "-nodes" "labels" (dict "app.kubernetes.io/component" "nodes")) | nindent 2 }}
spec:
  clusterIP: None
  # A node is ready only after it has reached the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "leveret.selector" . | nindent 4 }}
  ports:
    - {name: monitor, port: 15692, targetPort: monitor}
    {{- if include "leveret.clustered" . }}
    - {name: cluster, port: 7888, targetPort: cluster}
    {{- end }}
