# Elver, a worker, PostgreSQL, Prometheus and Grafana. docs/deployment.md gives the steps.
name: elver

x-elver: &elver
  build: .
  restart: unless-stopped
  environment:
    ELVER_REGISTRY: postgresql://elver@postgres/elver
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
  depends_on:
    postgres:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  stop_grace_period: 30s

services:
  elver:
    <<: *elver
    command: serve --host 0.0.0.0 --metrics-host 0.0.0.0 --http-port 8080 --workers 0
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]

  worker:
    <<: *elver
    command: worker
    # Niceness counts only inside a container. This makes training give way to the server.
    cpu_shares: 128

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: elver
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["registry:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username elver
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/elver/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/elver.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/elver.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/elver/dashboard.json:ro

volumes:
  registry:
  metrics:
