# A service with a sidecar. The folder stackweave/, beside this file, holds stackweave.ini.
services:
  app:
    image: registry.example.com/shop:1
    environment:
      OTEL_SERVICE_NAME: shop

  stackweave:
    image: stackweave:0.1.0
    pid: service:app
    # The kernel ends a PID namespace's processes with its first one, so this follows the app.
    restart: unless-stopped
    depends_on:
      app:
        condition: service_started
        restart: true
    read_only: true
    # For BPF, add SYS_ADMIN and SYSLOG.
    cap_add:
      - SYS_PTRACE
    mem_limit: 384m
    volumes:
      - ./stackweave:/etc/stackweave:ro
      - stackweave-state:/var/lib/stackweave

volumes:
  stackweave-state:
