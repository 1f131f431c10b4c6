# Two databases, Kafka, a worker with the two recommended connectors, Prometheus and Grafana.
#   docker compose -f docker/compose.yaml up --build
# It is for trying things out: the passwords are known, and the ports are open to this machine only.
name: lockstep

x-postgres: &postgres
  image: postgres:18
  command: postgres -c wal_level=logical
  environment:
    POSTGRES_DB: app
    POSTGRES_PASSWORD: postgres
  healthcheck:
    test: pg_isready -h 127.0.0.1
    interval: 2s
    retries: 30

services:
  source:
    <<: *postgres
    ports: ["127.0.0.1:5433:5432"]

  target:
    <<: *postgres
    ports: ["127.0.0.1:5434:5432"]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  connect:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on: [kafka]
    restart: on-failure
    ports: ["127.0.0.1:8083:8083"]
    healthcheck:
      test: wget -qO- http://127.0.0.1:8083/health
      interval: 3s
      retries: 60

  deploy:
    image: curlimages/curl:8.11.1
    depends_on:
      source: {condition: service_healthy}
      target: {condition: service_healthy}
      connect: {condition: service_healthy}
    volumes: ["./connectors:/connectors:ro"]
    entrypoint:
      - sh
      - -ec
      - |
        for kind in source sink; do
          curl -fs -o /dev/null http://connect:8083/connectors/lockstep-$$kind ||
            curl -sS --fail-with-body --json @/connectors/$$kind.json http://connect:8083/connectors
        done

  prometheus:
    image: prom/prometheus:v3.5.0
    # This makes the whole start fail if a connector is refused.
    depends_on:
      deploy: {condition: service_completed_successfully}
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes: ["./monitoring/dashboard.json:/dashboards/lockstep.json:ro"]
    configs:
      - {source: datasource, target: /etc/grafana/provisioning/datasources/lockstep.yaml}
      - {source: dashboards, target: /etc/grafana/provisioning/dashboards/lockstep.yaml}
    ports: ["127.0.0.1:3000:3000"]

configs:
  datasource:
    content: |
      apiVersion: 1
      datasources: [{name: Prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", isDefault: true}]
  dashboards:
    content: |
      apiVersion: 1
      providers: [{name: lockstep, options: {path: /dashboards}}]
