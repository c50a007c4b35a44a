# A fleet to try out: docker compose -f docker/compose.yaml up --build
# The dashboard is at http://localhost:8080. There is no TLS and no token, so ports stay on loopback.
name: grove

x-example: &example
  image: grove-examples
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: examples
    args:
      BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
  environment:
    GROVE_SERVER: server:50051
  depends_on: [server]
  restart: on-failure

services:
  server:
    image: grove-server
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
    command: [--insecure, --http, "0.0.0.0:8080"]
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - state:/var/lib/grove

  robot-1:
    <<: *example
    command: [grove-simulated-robot, robot-1]
  robot-2:
    <<: *example
    command: [grove-simulated-robot, robot-2]
  robot-3:
    <<: *example
    command: [grove-simulated-robot, robot-3]

  dispatcher:
    <<: *example
    command: [python3, dispatcher.py, --tree, fetch.xml, robot-1, robot-2, robot-3]

volumes:
  state:
