# A whole deployment on one host. Run ./setup first; docs/deploy.md has the steps.
name: vendloop

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # this driver rotates its files

x-replica: &replica
  <<: *confined
  image: vendloop:0.2.0
  pull_policy: never
  env_file: .env
  environment:
    VENDLOOP_DATABASE_URL_FILE: /run/secrets/database_url
    VENDLOOP_REDIS_URL_FILE: /run/secrets/redis_url
    VENDLOOP_MQTT_URL_FILE: /run/secrets/mqtt_url
    VENDLOOP_MQTT_CA_FILE: /run/secrets/ca.crt
    VENDLOOP_CREDENTIALS_KEY_FILE: /run/secrets/credentials_key
    VENDLOOP_ALERTMANAGER_URL: http://alertmanager:9093
    # The host's proxy arrives from the network's gateway.
    VENDLOOP_TRUSTED_PROXIES: 172.30.83.1/32
    VENDLOOP_DRAIN_DELAY: 5s
  volumes:
    # A folder, so that a provider's keys need no change here.
    - ./secrets/vendloop:/run/secrets:ro
    # On disk, since a statement of 1 GiB is spooled there.
    - /tmp
  networks: [default, data]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
    mosquitto: {condition: service_started}
  # The drain delay, 12 s for requests, 10 s to store accepted orders, and time for the workers.
  stop_grace_period: 45s

services:
  vendloop-1:
    <<: *replica
    build: ../..
    ports: ["127.0.0.1:8001:8080"]

  vendloop-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8080"]

  postgres:
    <<: *confined
    image: postgres:18.6
    user: postgres
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_admin_password
    secrets: [postgres_admin_password, postgres_password]
    volumes:
      - postgres:/var/lib/postgresql
      - ./create-database.sql:/docker-entrypoint-initdb.d/create-database.sql:ro
    tmpfs: [/tmp, "/var/run/postgresql:uid=999,gid=999"]
    shm_size: 256m
    networks: [data]
    healthcheck:
      # Over TCP, so that the temporary server that runs create-database.sql does not count as ready.
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 5s
      start_period: 1m
    stop_grace_period: 2m

  redis:
    <<: *confined
    image: redis:8.8.0
    user: redis
    command: [redis-server, /run/secrets/redis.conf, --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction]
    secrets: [redis.conf]
    volumes: ["redis:/data"]
    networks: [data]

  mosquitto:
    <<: *confined
    build: ../mosquitto
    volumes: ["mosquitto:/broker"]
    ports: ["8883:8883"]
    networks:
      default:
        # So that the replicas connect to the name in its certificate.
        aliases: ["${BROKER_HOST:?run ./setup first}"]
    ulimits: {nofile: 262144} # one for each machine

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=35d]
    secrets: [monitor_key]
    volumes:
      - prometheus:/prometheus
      - ../prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus-rules.yml:/etc/prometheus/prometheus-rules.yml:ro

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/run/secrets/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    secrets: [alertmanager.yml]
    volumes: ["alertmanager:/alertmanager"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/vendloop.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - grafana:/var/lib/grafana
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
    tmpfs: [/tmp]
    ports: ["127.0.0.1:3000:3000"]

networks:
  default:
    ipam: {config: [{subnet: 172.30.83.0/24, gateway: 172.30.83.1}]}
  data: {internal: true}

volumes: {postgres: {}, redis: {}, mosquitto: {}, prometheus: {}, alertmanager: {}, grafana: {}}

secrets:
  postgres_admin_password: {file: secrets/postgres_admin_password}
  postgres_password: {file: secrets/postgres_password}
  redis.conf: {file: secrets/redis.conf}
  monitor_key: {file: secrets/monitor_key}
  alertmanager.yml: {file: secrets/alertmanager.yml}
  grafana_password: {file: secrets/grafana_password}
