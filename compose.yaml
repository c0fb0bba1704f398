# Sluice's three roles, with NATS and Postgres. It needs Compose 2.23.1 or later.
#
#   export SLUICE_ADMIN_KEY=$(openssl rand -hex 24)
#   docker compose up --build
#
# The console is then at http://127.0.0.1:8080. The provider is simulated, unless UPSTREAM_URL
# and UPSTREAM_KEY name an OpenAI-compatible one.
name: sluice

x-sluice: &sluice
  build: .
  restart: unless-stopped
  configs:
    - {source: sluice, target: /etc/sluice/sluice.yaml}
  cap_drop: [ALL]
  # timeouts.shutdown is 25s, and handing back what is left may take 10s more.
  stop_grace_period: 40s

x-database: &database
  DATABASE_URL: postgres://sluice:${POSTGRES_PASSWORD:-sluice}@postgres:5432/sluice?sslmode=disable

services:
  edge:
    <<: *sluice
    command: [serve, --roles, edge, --config, /etc/sluice/sluice.yaml]
    depends_on: [nats, postgres]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *database
      SLUICE_ADMIN_KEY: ${SLUICE_ADMIN_KEY:?set it to a long random key}

  worker:
    <<: *sluice
    command: [serve, --roles, worker, --config, /etc/sluice/sluice.yaml]
    depends_on: [nats]
    environment:
      UPSTREAM_URL: ${UPSTREAM_URL:-http://simulator:8081/v1}
      UPSTREAM_KEY: ${UPSTREAM_KEY:-}

  recorder:
    <<: *sluice
    command: [serve, --roles, recorder, --config, /etc/sluice/sluice.yaml]
    depends_on: [nats, postgres]
    environment: *database

  simulator:
    <<: *sluice
    command: [simulate, --listen, "0.0.0.0:8081", --rpm, "600", --latency, 300ms, --interval, 20ms]

  # NATS and Postgres publish no port: only the services above can reach them.
  nats:
    image: nats:2.14.2-alpine
    restart: unless-stopped
    command: [--config, /etc/nats/sluice.conf]
    configs:
      - {source: nats, target: /etc/nats/sluice.conf}
    volumes: ["nats:/data"]

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: sluice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sluice}
    volumes: ["postgres:/var/lib/postgresql/data"]

configs:
  # A doubled $ leaves the variable to Sluice, where only the role that uses it reads it.
  sluice:
    content: |
      listen: 0.0.0.0:8080
      nats:
        url: nats://nats:4222
        monitor_url: http://nats:8222
      database:
        url: $${DATABASE_URL}
      admin_key: $${SLUICE_ADMIN_KEY}
      providers:
        upstream:
          base_url: $${UPSTREAM_URL}
          api_key: $${UPSTREAM_KEY}
  nats:
    content: |
      # Sluice reads the server's storage limit here, and refuses new work before it is reached.
      http_port: 8222
      jetstream {
        # The limit is three quarters of the disk that is free as the server starts, unless max_file_store sets one.
        store_dir: /data
        # What a power cut can lose. The server's default is two minutes.
        sync_interval: "1s"
      }

volumes:
  nats:
  postgres:
