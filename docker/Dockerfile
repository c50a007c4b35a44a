# Build from the top of the repository: docker build -f docker/Dockerfile .
# BASE_IMAGE is any Debian 12 image.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      g++ cmake ninja-build pkg-config libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev \
      grpc-proto libabsl-dev libtinyxml2-dev libcli11-dev libspdlog-dev libsqlite3-dev \
      libcpp-httplib-dev prometheus-cpp-dev nlohmann-json3-dev python3
WORKDIR /src
COPY CMakeLists.txt .
COPY proto proto
COPY engine engine
COPY client client
COPY server server
RUN cmake -S . -B build -G Ninja -DGROVE_BUILD_TESTS=OFF -DCMAKE_UNITY_BUILD=ON \
    && ninja -C build -j"$(nproc)" \
    && cmake --install build --strip --component programs --prefix /out

FROM ${BASE_IMAGE} AS runtime
RUN apt-get update && apt-get install -y --no-install-recommends \
      libgrpc++1.51 libprotobuf32 libabsl20220623 libtinyxml2-9 libspdlog1.10 libsqlite3-0 \
      libcpp-httplib0.11 libprometheus-cpp-core1.0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/grove --shell /usr/sbin/nologin grove \
    && install -d -o grove -g grove /var/lib/grove

# The Prometheus of compose.production.yaml.
FROM runtime AS prometheus
RUN apt-get update && apt-get install -y --no-install-recommends prometheus \
    && rm -rf /var/lib/apt/lists/*
USER prometheus
ENTRYPOINT ["prometheus"]

# The simulated robots and the dispatcher of compose.yaml.
FROM runtime AS examples
RUN apt-get update && apt-get install -y --no-install-recommends python3-grpcio python3-protobuf \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/bin/grove-simulated-robot /usr/local/bin/
COPY --from=build /src/build/python /opt/grove/python
COPY client/examples/dispatcher.py client/examples/fetch.xml /opt/grove/
ENV PYTHONPATH=/opt/grove/python PYTHONUNBUFFERED=1
WORKDIR /opt/grove
USER 10001

FROM runtime AS server
COPY --from=build /out/bin /usr/local/bin
USER 10001
VOLUME /var/lib/grove
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["grove", "health", "--timeout", "3s"]
ENTRYPOINT ["grove-server", "--listen", "0.0.0.0:50051", "--data-dir", "/var/lib/grove"]
