---
# Source: stackweave/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "stackweave"
  namespace: "stackweave"
  labels:
    app.kubernetes.io/name: stackweave
    app.kubernetes.io/instance: "stackweave"
data:
  stackweave.ini: |
    frequency = 19

---
# Source: stackweave/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "stackweave"
  namespace: "stackweave"
  labels:
    app.kubernetes.io/name: stackweave
    app.kubernetes.io/instance: "stackweave"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stackweave
      app.kubernetes.io/instance: "stackweave"
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stackweave
        app.kubernetes.io/instance: "stackweave"
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # A Service named stackweave would set STACKWEAVE_* variables.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: stackweave
          image: "registry.example.com/stackweave:0.1.0"
          args:
            - agent
            - --host-name=$(NODE_NAME)
            - --listen=$(POD_IP):9464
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
          ports:
            - name: metrics
              containerPort: 9464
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
            limits:
              cpu: 1
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
              add:
                - BPF
                - PERFMON
                - SYSLOG
                - SYS_ADMIN
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                - SETUID
                - SETGID
                - KILL
                - SYS_RESOURCE
            seccompProfile:
              type: RuntimeDefault
            # The default AppArmor and SELinux policies let no container read another's processes.
            appArmorProfile:
              type: Unconfined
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
                  name: "stackweave"
              - secret:
                  name: "stackweave"
                  optional: true
        - name: state
          hostPath:
            path: "/var/lib/stackweave"
            type: DirectoryOrCreate
