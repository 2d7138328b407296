{{- define "leveret.name" -}}
{{- $name := .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-leveret" .Release.Name) (contains "leveret" .Release.Name)) -}}
{{- /* A StatefulSet with a longer name is accepted, and then cannot label its pods. */ -}}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$" $name) -}}
{{- fail (printf "%q cannot name a StatefulSet and a Service: set fullnameOverride to at most 52 lower-case letters, digits and hyphens, starting with a letter" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "leveret.selector" -}}
app.kubernetes.io/name: leveret
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "leveret.labels" -}}
{{ include "leveret.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- /* Takes the root context, what follows the release's name in the object's, and optionally more labels. */ -}}
{{- define "leveret.metadata" -}}
name: {{ print (include "leveret.name" .root) (.suffix | default "") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "leveret.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- /* Is empty for a single node. */ -}}
{{- define "leveret.clustered" -}}
{{- if gt (int .Values.replicas) 1 }}true{{ end -}}
{{- end -}}

{{- define "leveret.peers" -}}
{{- $name := include "leveret.name" . -}}
{{- range $i := until (int .Values.replicas) -}}
{{- if $i }},{{ end }}{{ $name }}-{{ $i }}={{ $name }}-{{ $i }}.{{ $name }}-nodes.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:7888
{{- end -}}
{{- end -}}

{{- /* A list of the ports that clients reach. */ -}}
{{- define "leveret.clientPorts" -}}
{{- if or .Values.tls.keepPlain (not .Values.tls.existingSecret) }}
- {name: amqp, flag: amqp, scheme: plain, port: 5672}
- {name: native, flag: native, scheme: plain, port: 8888}
- {name: http, flag: http, scheme: plain, port: 15672}
{{- if .Values.stream.enabled }}
- {name: stream, flag: stream, scheme: plain, port: 5552}
{{- end }}
{{- if .Values.stomp.enabled }}
- {name: stomp, flag: stomp, scheme: plain, port: 61613}
{{- end }}
{{- if .Values.mqtt.enabled }}
- {name: mqtt, flag: mqtt, scheme: plain, port: 1883}
{{- end }}
{{- end }}
{{- if .Values.tls.existingSecret }}
- {name: amqps, flag: amqp, scheme: tls, port: 5671}
- {name: native-tls, flag: native, scheme: tls, port: 8887}
- {name: https, flag: http, scheme: tls, port: 15671}
{{- if .Values.stream.enabled }}
- {name: stream-tls, flag: stream, scheme: tls, port: 5551}
{{- end }}
{{- if .Values.stomp.enabled }}
- {name: stomp-tls, flag: stomp, scheme: tls, port: 61614}
{{- end }}
{{- if .Values.mqtt.enabled }}
- {name: mqtt-tls, flag: mqtt, scheme: tls, port: 8883}
{{- end }}
{{- end }}
{{- end -}}

{{- /* The addresses that stream clients are told of. A pod's own would not be in its certificate, nor outlast it. */ -}}
{{- define "leveret.streamAdvertise" -}}
{{- $service := printf "%s.%s.svc.%s" (include "leveret.name" .) .Release.Namespace .Values.clusterDomain -}}
{{- .Values.stream.advertise | default (printf "plain://%s:5552,tls://%s:5551" $service $service) -}}
{{- end -}}

{{- /* Maps each setting whose value is a file to that file's source. The file has the setting's name. */ -}}
{{- define "leveret.files" -}}
{{- $name := include "leveret.name" . -}}
{{- $files := dict "config" (dict "configMap" $name "key" "leveret.toml") -}}
{{- with .Values.admin -}}
{{- $_ := set $files "admin-password-file" (dict "secret" (.existingSecret | default (print $name "-admin")) "key" .key) -}}
{{- end -}}
{{- if include "leveret.clustered" . -}}
{{- $_ := set $files "cluster-secret-file" (dict "secret" (.Values.clusterSecret.existingSecret | default (print $name "-cluster")) "key" .Values.clusterSecret.key) -}}
{{- end -}}
{{- with .Values.tls.existingSecret -}}
{{- $_ := set $files "tls-cert" (dict "secret" . "key" "tls.crt") -}}
{{- $_ := set $files "tls-key" (dict "secret" . "key" "tls.key") -}}
{{- end -}}
{{- if .Values.definitions -}}
{{- $_ := set $files "definitions" (dict "secret" (print $name "-definitions") "key" "definitions.json") -}}
{{- end -}}
{{- merge $files .Values.settingFiles | toYaml -}}
{{- end -}}

{{- /* JSON's strings, whole numbers, booleans and arrays are TOML's too. toToml would write 100 as 100.0. */ -}}
{{- define "leveret.settings" -}}
# From the chart's value "settings".
{{- range $name, $value := .Values.settings }}
{{- if not (kindIs "invalid" $value) }}
{{ $name }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}
