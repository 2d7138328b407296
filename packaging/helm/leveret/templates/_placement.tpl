{{- /* The pod's fields that keep a cluster's nodes apart. */ -}}
{{- define "leveret.placement" -}}
{{- $affinity := deepCopy .Values.affinity -}}
{{- $spread := .Values.topologySpreadConstraints -}}
{{- if include "leveret.clustered" . -}}
  {{- $peers := dict "matchLabels" (include "leveret.selector" . | fromYaml) -}}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $peers -}}
  {{- $rule := ternary $term (dict "weight" 100 "podAffinityTerm" $term) (eq .Values.antiAffinity "required") -}}
  {{- if not (hasKey $affinity "podAntiAffinity") -}}
    {{- $_ := set $affinity "podAntiAffinity" (dict (print .Values.antiAffinity "DuringSchedulingIgnoredDuringExecution") (list $rule)) -}}
  {{- end -}}
  {{- $zones := dict "topologyKey" "topology.kubernetes.io/zone" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" $peers -}}
  {{- $spread = $spread | default (list $zones) -}}
{{- end -}}
{{- toYaml (dict "affinity" $affinity "topologySpreadConstraints" $spread) -}}
{{- end -}}
