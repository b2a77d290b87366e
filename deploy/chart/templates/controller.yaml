{{- with .Values.controller }}
{{- if .enabled }}
{{- $labels := dict "app.kubernetes.io/name" "belay-controller" "app.kubernetes.io/instance" $.Release.Name | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-controller
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: {{ $.Release.Name }}-controller
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "belay.image" $ | quote }}
          args:
            - controller
            - --listen=:8080
            - --namespace={{ $.Release.Namespace }}
            - --concurrent={{ int .concurrent }}
            {{- if .reminders }}
            - --reminders-account={{ $.Release.Name }}-reminders
            {{- end }}
            {{- with .namespaces }}
            - {{ printf "--namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- if and .externalTemporal $.Values.temporal.uiURL }}
            - {{ printf "--ui-url=%s" $.Values.temporal.uiURL | quote }}
            {{- end }}
          env:
            - {name: BELAY_HOME, value: /tmp/belay}
            {{- if .externalTemporal }}
            - {name: TEMPORAL_ADDRESS, value: {{ required "controller.externalTemporal needs temporal.address" $.Values.temporal.address | quote }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ $.Values.temporal.namespace | quote }}}
            {{- end }}
          {{- with compact (list (ternary $.Values.temporal.envSecret "" .externalTemporal) .envSecret) }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Every run continues from its journal in the cluster, so the engine's data need not outlive the pod.
        - {name: tmp, emptyDir: {}}
{{- end }}
{{- end }}
