image:
  repository: registry.example.com/stackweave
  # The chart's appVersion, unless set.
  tag: ""
  pullSecrets: []

# The text of stackweave.ini: --set-file config=FILE. A change restarts nothing.
config: |
  frequency = 19

# Each key of this Secret, if it exists, is a file in /etc/stackweave.
secretName: stackweave

# The node's folder for the history and the upload queue.
stateFolder: /var/lib/stackweave

# Of /metrics and /healthz, on the pod's address.
port: 9464

resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    cpu: 1
    memory: 512Mi

# Those of the systemd unit, and SYS_RESOURCE for Linux 5.10's limit on locked memory.
capabilities:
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

maxUnavailable: 10%
nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}
# More variables, such as https_proxy, as in a container's `env`.
env: []
