# A team's setup on one machine: PostgreSQL, Temporal, its web UI, a worker and the console.
# See docs/reference/engine.md.
name: belay

x-belay: &belay
  image: ${BELAY_IMAGE:-ghcr.io/belay/belay:v0.1.0}
  restart: unless-stopped
  # The kubeconfig is private to its owner, so Belay runs as that user.
  user: ${BELAY_UID:-1000}
  volumes:
    - ${BELAY_KUBECONFIG:-~/.kube/config}:/etc/belay/kubeconfig:ro
  depends_on:
    namespace: {condition: service_completed_successfully}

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

  # Creates the two databases, or brings their schemas up to this version.
  schema:
    image: temporalio/admin-tools:1.31.0
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    entrypoint: [sh, -ec]
    command:
      - |
        for pair in temporal:temporal temporal_visibility:visibility; do
          export SQL_DATABASE=$${pair%:*}
          temporal-sql-tool create
          temporal-sql-tool setup-schema -v 0.0
          temporal-sql-tool update-schema -d /etc/temporal/schema/postgresql/v12/$${pair#*:}/versioned
        done
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}
      BIND_ON_IP: 0.0.0.0
    configs:
      - {source: dynamic, target: /etc/temporal/config/dynamicconfig/docker.yaml}
    depends_on:
      schema: {condition: service_completed_successfully}
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 3s
      retries: 60

  namespace:
    image: temporalio/admin-tools:1.31.0
    restart: on-failure:10
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -c]
    command: ["temporal operator namespace describe -n default || temporal operator namespace create -n default"]
    depends_on:
      temporal: {condition: service_healthy}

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
    <<: *belay
    command: [worker, "--listen=:8080", "--ui-url=http://127.0.0.1:8233", "--impersonate-service-account=${BELAY_DEPLOYER:-}"]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      KUBECONFIG: /etc/belay/kubeconfig
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, belay, healthcheck, "http://127.0.0.1:8080/readyz"]
      interval: 5s
      retries: 20

  # It needs a login, and so starts only with --profile console.
  console:
    <<: *belay
    profiles: [console]
    command:
      - serve
      - --url=http://127.0.0.1:8090
      - --ui-url=http://127.0.0.1:8233
      - --impersonate-service-account=${BELAY_DEPLOYER:-}
      - --oidc-issuer=${BELAY_OIDC_ISSUER:-}
      - --oidc-client-id=${BELAY_OIDC_CLIENT_ID:-}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      KUBECONFIG: /etc/belay/kubeconfig
      BELAY_OIDC_CLIENT_SECRET: ${BELAY_OIDC_CLIENT_SECRET:-}
    ports:
      - 127.0.0.1:8090:8080

configs:
  dynamic: {content: "{}"}

volumes:
  postgres:
