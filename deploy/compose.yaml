# A trial on generated payments: docker compose --file deploy/compose.yaml up --build
name: prequent

x-prequent: &prequent
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    KAFKA_BROKERS: kafka:19092
  volumes:
    - ./compose/config.toml:/etc/prequent/config.toml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_LOG_RETENTION_HOURS: 24
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]
      interval: 10s
      start_period: 2m

  topics:
    <<: *prequent
    command: [python, -m, worker.demo, /etc/prequent/config.toml, --create, "4"]
    depends_on:
      kafka: {condition: service_healthy}

  feeder:
    <<: *prequent
    command: [python, -m, worker.demo, /etc/prequent/config.toml]

  worker:
    <<: *prequent
    command: [prequent, run, /etc/prequent/config.toml]
    deploy: {replicas: 2}
    stop_grace_period: 35s  # A worker gives up after 25 s.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 3m

  monitor:
    <<: *prequent
    command: [prequent, monitor, /etc/prequent/config.toml, --host, 0.0.0.0]
    ports: ["127.0.0.1:6066:6066"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/deploy/compose/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/deploy/compose/prometheus.yaml:ro
      - ./prometheus/alerts.yaml:/etc/deploy/prometheus/alerts.yaml:ro
