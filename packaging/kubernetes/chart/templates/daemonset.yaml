{{- $hasAppArmorField := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stackweave.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "stackweave.labels" . | nindent 6 }}
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "stackweave.labels" . | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.port | quote }}
        {{- if not $hasAppArmorField }}
        container.apparmor.security.beta.kubernetes.io/stackweave: unconfined
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # A Service named stackweave would set STACKWEAVE_* variables.
      enableServiceLinks: false
      nodeSelector:
        {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations:
        {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: stackweave
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - agent
            - --host-name=$(NODE_NAME)
            - --listen=$(POD_IP):{{ .Values.port }}
            - --state-dir=/var/lib/stackweave
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
            periodSeconds: 20
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
              add:
                {{- toYaml .Values.capabilities | nindent 16 }}
            seccompProfile:
              type: RuntimeDefault
            # The default AppArmor and SELinux policies let no container read another's processes.
            {{- if $hasAppArmorField }}
            appArmorProfile:
              type: Unconfined
            {{- end }}
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            # As a folder, since the kubelet does not update a subPath.
            - name: config
              mountPath: /etc/stackweave
              readOnly: true
            - name: state
              mountPath: /var/lib/stackweave
      volumes:
        - name: config
          projected:
            defaultMode: 256
            sources:
              - configMap:
                  name: {{ .Release.Name | quote }}
              - secret:
                  name: {{ .Values.secretName | quote }}
                  optional: true
        - name: state
          hostPath:
            path: {{ .Values.stateFolder | quote }}
            type: DirectoryOrCreate
