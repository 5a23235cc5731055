apiVersion: apps/v1
kind: Deployment
{{ include "judgeguard.metadata" (list . "judgeguard") }}
spec:
  replicas: {{ .Values.replicas }}
  # Nodes add a replica to the Service a moment after it is ready. Until then, whatever waited for it would be refused.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "judgeguard.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "judgeguard.labels" . | nindent 8 }}
        # Tells the other replicas that this one is newer than 0.1.0: it keeps ledgers, and admits the probes that suit a mesh.
        judgeguard.dev/knows-meshes: "true"
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: judgeguard
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "judgeguard.selector" . | nindent 20 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "judgeguard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, judgeguard.manager]
          env:
            - name: JUDGEGUARD_SETTINGS
              value: {{ include "judgeguard.settings" . | fromYaml | toJson | quote }}
            # Where the other replicas send reports while this one leads.
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Each sidecar's connection has a large buffer that it hardly uses. Mapped apart, the rest takes no memory.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "131072"}
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "judgeguard.metadata" (list . "judgeguard") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "judgeguard.selector" . | nindent 6 }}
{{- end }}
