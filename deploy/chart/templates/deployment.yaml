{{- if not (or .Values.controller.enabled .Values.temporal.address .Values.console.enabled) }}
{{- fail "there is nothing to install: set controller.enabled for the controller, temporal.address for workers, or console.enabled for the console" }}
{{- end }}
{{- if include "belay.hasWorkers" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: belay-worker, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: belay-worker, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: {{ .Release.Name }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: {{ include "belay.image" . | quote }}
          args:
            - worker
            - --listen=:8080
            - {{ printf "--task-queue=%s" .Values.taskQueue | quote }}
            {{- with .Values.rbac.impersonateServiceAccount }}
            - {{ printf "--impersonate-service-account=%s" . | quote }}
            {{- end }}
            {{- with .Values.temporal.uiURL }}
            - {{ printf "--ui-url=%s" . | quote }}
            {{- end }}
          env:
            - {name: TEMPORAL_ADDRESS, value: {{ .Values.temporal.address | quote }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ .Values.temporal.namespace | quote }}}
          {{- with .Values.temporal.envSecret }}
          envFrom:
            - secretRef: {name: {{ . | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- end }}
