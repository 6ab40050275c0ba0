# A whole cluster on one machine. `make cluster` writes its secrets to .env and starts it: see docs/deploying.md.

x-container: &container
  restart: unless-stopped
  logging:
    driver: local  # it rotates, and the default does not

x-settings: &settings
  DGSIM_BROKER: amqp://dgsim:${RABBITMQ_PASSWORD:?run make cluster}@rabbitmq:5672
  DGSIM_STORE: redis://:${REDIS_PASSWORD:?run make cluster}@redis:6379
  DGSIM_SECRET: ${DGSIM_SECRET:?run make cluster}

x-servers: &servers
  rabbitmq:
    condition: service_healthy
  redis:
    condition: service_healthy

x-service: &service
  <<: *container
  build:
    context: .
    args:
      MODEL_PACKAGES: ${MODEL_PACKAGES:-}
  environment: *settings
  depends_on: *servers  # a service rides out an outage, but does not start in one
  init: true  # a worker computes in child processes, and someone must reap what a model leaves behind
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, sys
        monitor = http.client.HTTPConnection("127.0.0.1:9100")
        monitor.request("GET", "/healthz")
        answer = monitor.getresponse()
        print(answer.read().decode(), end="")
        sys.exit(answer.status != 200)
    interval: 10s
    timeout: 10s
    start_period: 2m

services:
  rabbitmq:
    <<: *container
    image: rabbitmq:4.2-management
    hostname: rabbitmq  # its data is filed under this name
    environment:
      RABBITMQ_DEFAULT_USER: dgsim
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?run make cluster}
      # 30 days. At the default of 30 minutes, RabbitMQ takes a long task away from its worker.
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -rabbit consumer_timeout 2592000000
    ports:
      - ${SERVERS_ADDRESS:-127.0.0.1}:${RABBITMQ_PORT:?run make cluster}:5672
      - 127.0.0.1:${MANAGEMENT_PORT:?run make cluster}:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # The port opens last, when the node has booted. rabbitmq-diagnostics would start an Erlang VM for each check.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      timeout: 5s
      start_period: 2m

  redis:
    <<: *container
    image: redis:7
    # Nothing is saved, since run files are the record. Nothing is evicted: when Redis is full, runs wait.
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?run make cluster}
      - --save
      - ""
      - --maxmemory
      - ${REDIS_MEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make cluster}
    ports:
      - ${SERVERS_ADDRESS:-127.0.0.1}:${REDIS_PORT:?run make cluster}:6379
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      timeout: 5s
      start_period: 2m

  stdb:
    <<: *service
    command: [stdb, --dir, /var/lib/dgsim/runs, --monitor, "0.0.0.0:9100"]
    volumes:
      - runs:/var/lib/dgsim/runs
    stop_grace_period: 1m  # to archive what is committed

  coordinator:
    <<: *service
    command: [coordinator, --monitor, "0.0.0.0:9100"]

  worker:
    <<: *service
    command: [worker, --monitor, "0.0.0.0:9100"]
    volumes:
      - cache:/var/lib/dgsim/cache
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 1m  # to finish the task in hand; a longer one goes to another worker

  viz:
    <<: *service
    command: [viz, --dir, /var/lib/dgsim/runs, --host, 0.0.0.0, --port, "8642", --monitor, "0.0.0.0:9100"]
    environment:
      <<: *settings
      DGSIM_TOKEN: ${DGSIM_TOKEN:?run make cluster}
      DGSIM_VIZ: ${DGSIM_VIZ:-}
      DGSIM_BASEMAP: ${DGSIM_BASEMAP:-}
    ports:
      - 127.0.0.1:${VIZ_PORT:?run make cluster}:8642
    volumes:
      - runs:/var/lib/dgsim/runs  # not read-only: SQLite's readers write to a file's shared index

volumes:
  rabbitmq:
  runs:
  cache:
