# Two servers on one PostgreSQL, with TLS and tokens, and Prometheus. See docs/failover.md.
# All on one machine, it outlasts the loss of a server, but not of that machine or the database.
#
#   docker/make-secrets.sh grove.example.com
#   GROVE_BIND=0.0.0.0 docker compose -f docker/compose.failover.yaml up --build -d
#
# Clients then take GROVE_SERVER=grove.example.com:50051,grove.example.com:50052.
name: grove-failover

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}

x-service: &service
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-server: &server
  <<: *service
  image: grove-failover-server
  build: *build
  # Each advertises its host name, which its certificate must have.
  command:
    - --store=postgresql://grove@postgres/grove
    - --http=0.0.0.0:8080
    - --tls-cert=/run/secrets/server.pem
    - --tls-key=/run/secrets/server.key
    - --peer-ca=/run/secrets/ca.pem
    - --tokens=/run/secrets/tokens
  env_file: [./secrets/postgres.env]
  environment:
    # For the health check.
    GROVE_CA: /run/secrets/ca.pem
  secrets: [ca.pem, server.pem, server.key, tokens]
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    <<: *service
    image: grove-failover-postgres
    build:
      <<: *build
      target: postgres
    env_file: [./secrets/postgres.env]
    tmpfs: [/tmp]
    volumes:
      - database:/var/lib/postgresql

  server-a:
    <<: *server
    hostname: server-a
    ports:
      - ${GROVE_BIND:-127.0.0.1}:50051:50051
      - ${GROVE_BIND:-127.0.0.1}:8080:8080

  server-b:
    <<: *server
    hostname: server-b
    ports:
      - ${GROVE_BIND:-127.0.0.1}:50052:50051
      - ${GROVE_BIND:-127.0.0.1}:8081:8080

  prometheus:
    <<: *service
    image: grove-failover-prometheus
    build:
      <<: *build
      target: prometheus
    ports:
      - 127.0.0.1:9090:9090
    secrets: [ca.pem, prometheus.token]
    volumes:
      - ./prometheus.failover.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/var/lib/prometheus

secrets:
  ca.pem: {file: ./secrets/ca.pem}
  server.pem: {file: ./secrets/server.pem}
  server.key: {file: ./secrets/server.key}
  tokens: {file: ./secrets/tokens}
  prometheus.token: {file: ./secrets/prometheus.token}

volumes:
  database:
  metrics:
