# A team's set-up on one machine: PostgreSQL, Temporal, its web UI and a worker. See docs/production.md.
name: belay

x-database: &database
  DB: postgres12
  DB_PORT: "5432"
  POSTGRES_SEEDS: postgres
  POSTGRES_USER: temporal
  POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 30

  # This image creates the schema and the namespace when it first starts.
  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    environment: *database
    depends_on:
      postgres: {condition: service_healthy}
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --address, "temporal:7233", --namespace, default]
      interval: 3s
      retries: 60

  ui:
    image: temporalio/ui:2.54.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 5s
      retries: 20

  worker:
    build: {context: ., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    command: [worker, "--listen=:8080", "--ui-url=http://127.0.0.1:8233"]
    # The kubeconfig is private to its owner, so the worker runs as that user.
    user: ${BELAY_UID:-1000}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      KUBECONFIG: /etc/belay/kubeconfig
    volumes:
      - ${BELAY_KUBECONFIG:-~/.kube/config}:/etc/belay/kubeconfig:ro
    depends_on:
      temporal: {condition: service_healthy}
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 5s
      retries: 20

volumes:
  postgres:
