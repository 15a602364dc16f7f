# A pod with a sidecar. The ConfigMap holds stackweave.ini, and the Secret any token that it names.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  containers:
    - name: app
      image: registry.example.com/shop:1
      env:
        - name: OTEL_SERVICE_NAME
          value: shop
    - name: stackweave
      image: registry.example.com/stackweave:0.1.0
      args:
        - agent
        - --label=pod=$(POD)
        - --label=namespace=$(NAMESPACE)
      env:
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
        limits:
          memory: 384Mi
      securityContext:
        runAsUser: 0
        readOnlyRootFilesystem: true
        capabilities:
          # For BPF, add SYS_ADMIN and SYSLOG.
          add:
            - SYS_PTRACE
      volumeMounts:
        - name: stackweave-config
          mountPath: /etc/stackweave
          readOnly: true
        - name: stackweave-state
          mountPath: /var/lib/stackweave
  volumes:
    - name: stackweave-config
      projected:
        defaultMode: 256
        sources:
          - configMap:
              name: stackweave
          - secret:
              name: stackweave
              optional: true
    - name: stackweave-state
      emptyDir: {}
