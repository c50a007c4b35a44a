# Build from the top of the repository: docker build -f docker/Dockerfile .
# BASE_IMAGE is any Debian 12 image.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      g++ cmake ninja-build pkg-config libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev \
      grpc-proto libabsl-dev libtinyxml2-dev libcli11-dev libspdlog-dev libsqlite3-dev \
      libcpp-httplib-dev prometheus-cpp-dev nlohmann-json3-dev

FROM ${BASE_IMAGE} AS runtime
RUN apt-get update && apt-get install -y --no-install-recommends \
      libgrpc++1.51 libprotobuf32 libabsl20220623 libtinyxml2-9 libspdlog1.10 libsqlite3-0 \
      libcpp-httplib0.11 libprometheus-cpp-core1.0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/grove --shell /usr/sbin/nologin grove \
    && install -d -o grove -g grove /var/lib/grove

FROM runtime AS examples
RUN apt-get update && apt-get install -y --no-install-recommends python3-grpcio python3-protobuf \
    && rm -rf /var/lib/apt/lists/*
