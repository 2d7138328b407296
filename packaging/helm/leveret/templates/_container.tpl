{{- /* The container's fields while the broker runs. */ -}}
{{- define "leveret.serving" -}}
{{- $clustered := include "leveret.clustered" . -}}
{{- $ports := include "leveret.clientPorts" . | fromYamlArray -}}
args:
  - serve
  {{- range $ports }}
  - --{{ .flag }}={{ .scheme }}://:{{ .port }}
  {{- end }}
  {{- if and .Values.tls.existingSecret (not .Values.tls.keepPlain) }}
  # For commands in the pod, which the certificate does not name.
  - --amqp=plain://127.0.0.1:5672
  - --http=plain://127.0.0.1:15672
  {{- end }}
  {{- if .Values.stream.enabled }}
  - {{ print "--stream-advertise=" (include "leveret.streamAdvertise" .) | replace "$" "$$" | quote }}
  {{- end }}
  - --monitor=:15692
  - {{ print "--admin-user=" .Values.admin.user | replace "$" "$$" | quote }}
  {{- if $clustered }}
  - --node=$(POD_NAME)
  - --peers={{ include "leveret.peers" . }}
  {{- end }}
  {{- range $setting, $_ := include "leveret.files" . | fromYaml }}
  - --{{ $setting }}=/etc/leveret/{{ $setting }}
  {{- end }}
ports:
  {{- range $ports }}
  - {name: {{ .name }}, containerPort: {{ .port }}}
  {{- end }}
  - {name: monitor, containerPort: 15692}
  {{- if $clustered }}
  - {name: cluster, containerPort: 7888}
  {{- end }}
{{- /* Liveness is not /readyz: restarting a node that lacks a majority mends nothing. */}}
{{- range $probe, $path := dict "startupProbe" "/healthz" "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
{{ $probe }}:
  {{- merge (dict "httpGet" (dict "path" $path "port" "monitor")) (get $.Values $probe) | toYaml | nindent 2 }}
{{- end }}
{{- if and $clustered (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
lifecycle:
  # Lets the Service drop this pod first, so that its clients reconnect to another.
  preStop:
    sleep: {seconds: 5}
{{- end }}
{{- end -}}

{{- /* The same during maintenance. The image has no sleep, so an empty broker with no ports keeps the pod running. */ -}}
{{- define "leveret.idle" -}}
args: [serve, --data-dir=/tmp/maintenance, --amqp=, --native=, --http=]
{{- end -}}
