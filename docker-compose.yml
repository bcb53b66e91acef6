# docs/operators.md shows how to write the four secrets to .env. None has a default.
name: misstep

x-misstep: &misstep
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes: ["data:/data", "backups:/backups"]
  logging: &logging
    driver: local
  depends_on:
    migrate: { condition: service_completed_successfully }
    broker: { condition: service_healthy }
  environment:
    DATABASE_URL: postgres://misstep:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/misstep
    CELERY_BROKER_URL: redis://:${BROKER_PASSWORD:?set it in .env}@broker:6379/0
    MISSTEP_SECRET_KEY: ${MISSTEP_SECRET_KEY:?set it in .env}
    MISSTEP_PORT: ${MISSTEP_PORT:-8000}
    MISSTEP_LOG_FORMAT: ${MISSTEP_LOG_FORMAT:-json}
    MISSTEP_LOG_LEVEL: ${MISSTEP_LOG_LEVEL:-INFO}
    # These are passed on only if .env sets them.
    MISSTEP_URL:
    MISSTEP_FILES:
    MISSTEP_EMAIL_URL:
    MISSTEP_EMAIL_FROM:
    MISSTEP_TIME_ZONE:
    MISSTEP_WEB_PROCESSES:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    HF_TOKEN:

x-gpu: &gpu
  <<: *misstep
  profiles: [gpu]
  shm_size: 16gb
  build:
    context: .
    args: { EXTRAS: "s3,vllm", PACKAGES: postgresql-client gcc libc6-dev }

x-checks: &checks
  interval: 30s
  timeout: 20s
  start_period: 60s
  start_interval: 3s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    logging: *logging
    shm_size: 1gb
    # The last two keep a failed statement, which may hold an endpoint's key, out of the log.
    command: >-
      postgres -c jit=off -c shared_buffers=512MB -c work_mem=32MB -c max_wal_size=4GB -c max_connections=200
      -c random_page_cost=1.1 -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: misstep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, misstep]

  # It needs no volume: the database owns each job, and a lost message is sent again.
  broker:
    image: valkey/valkey:8
    restart: unless-stopped
    logging: *logging
    command: valkey-server /etc/valkey.conf
    configs: [{ source: valkey, target: /etc/valkey.conf }]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?set it in .env}
    healthcheck:
      <<: *checks
      test: [CMD, valkey-cli, -e, ping]

  migrate:
    <<: *misstep
    command: misstep migrate
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *misstep
    command: misstep web
    # On loopback only: a TLS proxy on the host passes visitors on.
    ports: ["127.0.0.1:${MISSTEP_PORT:-8000}:${MISSTEP_PORT:-8000}"]
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:${MISSTEP_PORT:-8000}/healthz")

  worker:
    <<: *misstep
    command: misstep worker --queues default --jobs 4
    healthcheck:
      <<: *checks
      test: [CMD, misstep, worker, --check, --queues, default]

  trainer:
    <<: *gpu
    command: misstep worker --queues models training
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["${TRAINER_GPU:-0}"], capabilities: [gpu] }]
    healthcheck:
      <<: *checks
      test: [CMD, misstep, worker, --check, --queues, models, training]

  # Register it as the endpoint http://vllm:8000/v1. It reads trained adapters from the data volume.
  vllm:
    <<: *gpu
    command: vllm serve ${VLLM_MODEL:-Qwen/Qwen3-8B} --port 8000 --load-format safetensors --enable-lora --max-lora-rank 64
    depends_on: {}
    volumes: ["data:/data"]
    environment:
      VLLM_API_KEY: ${VLLM_API_KEY:?set it in .env}
      VLLM_ALLOW_RUNTIME_LORA_UPDATING: "1"
      VLLM_NO_USAGE_STATS: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
      HF_TOKEN:
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["${VLLM_GPU:-1}"], capabilities: [gpu] }]
    healthcheck:
      <<: *checks
      start_period: 20m
      test: [CMD, python, -c, 'from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health")']

configs:
  valkey:
    content: |
      requirepass ${BROKER_PASSWORD:?set it in .env}
      save ""

volumes:
  postgres:
  data:
  backups:
