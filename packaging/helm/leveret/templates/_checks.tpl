{{- /* Refuses what values.schema.json cannot, or could not explain. */ -}}
{{- define "leveret.check" -}}
{{- $own := dict
  "node" "replicas" "peers" "replicas" "cluster-listen" "replicas" "cluster-secret-file" "clusterSecret"
  "admin-user" "admin" "admin-password" "admin" "admin-password-file" "admin"
  "tls-cert" "tls" "tls-key" "tls" "amqp" "service and tls" "native" "service and tls" "http" "service and tls"
  "stream" "stream" "stream-advertise" "stream" "stomp" "stomp" "mqtt" "mqtt"
  "monitor" "serviceMonitor" "data-dir" "persistence" "config" "settings" -}}
{{- range $name := concat (keys .Values.settings) (keys .Values.settingFiles) -}}
  {{- with get $own $name -}}
    {{- fail (printf "the chart sets %s itself: see %s in its values" $name .) -}}
  {{- end -}}
  {{- if and (hasKey $.Values.settings $name) (hasKey $.Values.settingFiles $name) -}}
    {{- fail (printf "%s is in both settings and settingFiles: keep one" $name) -}}
  {{- end -}}
  {{- if and (eq $name "definitions") $.Values.definitions -}}
    {{- fail "definitions is given both as a value and as a setting: keep one" -}}
  {{- end -}}
  {{- if and (hasPrefix "tls-" $name) (not $.Values.tls.existingSecret) -}}
    {{- fail (printf "%s needs tls.existingSecret" $name) -}}
  {{- end -}}
  {{- if hasSuffix "-secret" $name -}}
    {{- fail (printf "%s would be readable in a ConfigMap: put it in a Secret, and name that in settingFiles.%s-file" $name $name) -}}
  {{- end -}}
{{- end -}}

{{- if and .Values.tls.keepPlain (get .Values.settings "tls-require-client-cert") -}}
  {{- fail "tls.keepPlain would let clients in without the certificate that tls-require-client-cert asks for: keep one" -}}
{{- end -}}

{{- $running := dig "spec" "replicas" 0 (lookup "apps/v1" "StatefulSet" .Release.Namespace (include "leveret.name" .)) | int -}}
{{- if and (lt (int .Values.replicas) $running) (not .Values.allowShrink) -}}
  {{- fail (printf "going from %d nodes to %d would stop members that the cluster still counts on: follow docs/guides/kubernetes.md, and then set allowShrink" $running (int .Values.replicas)) -}}
{{- end -}}
{{- end -}}
