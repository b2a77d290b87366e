{{- if .Values.console.enabled }}
{{- $console := .Values.console }}
{{- $oidc := $console.oidc }}
{{- $labels := dict "app.kubernetes.io/name" "belay-console" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- $flags := dict
  "url" (required "set console.url to the address at which people reach the console" $console.url)
  "impersonate-service-account" (required "set rbac.impersonateServiceAccount; the console never acts with its own rights" .Values.rbac.impersonateServiceAccount)
  "namespaces" (include "belay.namespaces" . | fromJsonArray | join ",")
  "sign-outs" (printf "%s-console-sign-outs" .Release.Name)
  "session-lifetime" $console.sessionLifetime
  "oidc-issuer" (required "set console.oidc.issuer; the console does not start without a login" $oidc.issuer)
  "oidc-client-id" (required "set console.oidc.clientID" $oidc.clientID)
  "oidc-scopes" (join "," $oidc.scopes)
  "oidc-username-claim" $oidc.usernameClaim
  "oidc-username-prefix" $oidc.usernamePrefix
  "oidc-groups-claim" $oidc.groupsClaim
  "oidc-groups-prefix" $oidc.groupsPrefix }}
{{- if .Values.temporal.address }}
{{- $flags = merge $flags (dict "task-queue" .Values.taskQueue "ui-url" .Values.temporal.uiURL) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-console
spec:
  replicas: 1
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      serviceAccountName: {{ .Release.Name }}-console
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: {{ include "belay.image" . | quote }}
          args:
            - serve
            {{- range $flag, $value := $flags }}
            - {{ printf "--%s=%s" $flag (toString $value) | quote }}
            {{- end }}
          env:
            - {name: BELAY_HOME, value: /tmp/belay}
            {{- if .Values.temporal.address }}
            - {name: TEMPORAL_ADDRESS, value: {{ .Values.temporal.address | quote }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ .Values.temporal.namespace | quote }}}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ required "set console.oidc.secret to the Secret with the client's secret" $oidc.secret | quote }}}
            {{- with .Values.temporal.envSecret }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-console
spec:
  selector: {{ $labels }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
