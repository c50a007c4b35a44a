# A server with TLS and tokens, and Prometheus. See docs/operating.md.
#
#   docker/make-secrets.sh grove.example.com
#   GROVE_BIND=0.0.0.0 docker compose -f docker/compose.production.yaml up --build -d
name: grove-production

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

services:
  server:
    <<: *service
    image: grove-production-server
    build: *build
    command:
      - --http=0.0.0.0:8080
      - --tls-cert=/run/secrets/server.pem
      - --tls-key=/run/secrets/server.key
      - --tokens=/run/secrets/tokens
    environment:
      # For the health check.
      GROVE_CA: /run/secrets/ca.pem
    ports:
      - ${GROVE_BIND:-127.0.0.1}:50051:50051
      - ${GROVE_BIND:-127.0.0.1}:8080:8080
    secrets: [ca.pem, server.pem, server.key, tokens]
    volumes:
      - state:/var/lib/grove

  prometheus:
    <<: *service
    image: grove-production-prometheus
    build:
      <<: *build
      target: prometheus
    ports:
      - 127.0.0.1:9090:9090
    secrets: [ca.pem, prometheus.token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/var/lib/prometheus

secrets:
  ca.pem: {file: ./secrets/ca.pem}
  server.pem: {file: ./secrets/server.pem}
  server.key: {file: ./secrets/server.key}
  tokens: {file: ./secrets/tokens}
  prometheus.token: {file: ./secrets/prometheus.token}

volumes:
  state:
  metrics:
