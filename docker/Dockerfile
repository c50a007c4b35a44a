# Build from the top of the repository: docker build -f docker/Dockerfile .
# BASE_IMAGE is any Debian 12 image.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      g++ cmake ninja-build pkg-config libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev \
      grpc-proto libabsl-dev libtinyxml2-dev libcli11-dev libspdlog-dev libsqlite3-dev \
      libcpp-httplib-dev prometheus-cpp-dev nlohmann-json3-dev libpq-dev libssl-dev zlib1g-dev \
      libnghttp2-dev libre2-dev python3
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
      libcpp-httplib0.11 libprometheus-cpp-core1.0 libpq5 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/grove --shell /usr/sbin/nologin grove \
    && install -d -o grove -g grove /var/lib/grove

# The database of compose.failover.yaml.
FROM ${BASE_IMAGE} AS postgres
RUN mkdir /etc/postgresql-common \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
    && apt-get update && apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/*
COPY docker/start-postgres.sh /usr/local/bin/
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data PGHOST=/tmp
USER postgres
STOPSIGNAL SIGINT
HEALTHCHECK --interval=2s --start-period=30s CMD ["pg_isready", "-h", "127.0.0.1"]
ENTRYPOINT ["start-postgres.sh"]

# The Prometheus of compose.production.yaml and compose.failover.yaml.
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
# In place of --data-dir, which --store would refuse.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/grove
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["grove", "health", "--timeout", "3s"]
ENTRYPOINT ["grove-server", "--listen", "0.0.0.0:50051"]
