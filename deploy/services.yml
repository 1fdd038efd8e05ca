# The two containers that ../docker-compose.yml and replicas.yml are made of.

services:
  livesysid:
    build:
      context: ..
      args:
        CPU: ${CPU:-generic}
    environment:
      LIVESYSID_DATABASE: postgresql://livesysid@/livesysid?host=/var/run/postgresql
      # These come from the shell or from .env, if they are set there.
      LIVESYSID_ACCESS_LOG:
      LIVESYSID_ALLOWED_HOSTS:
      LIVESYSID_ALLOWED_ORIGINS:
      LIVESYSID_API_KEY:
      LIVESYSID_LOG_LEVEL:
      LIVESYSID_MEMORY_MB:
      LIVESYSID_READ_KEY:
      LIVESYSID_RETENTION:
      LIVESYSID_SNAPSHOT_EVERY:
    volumes:
      - socket:/var/run/postgresql
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

  # It has no network, only a socket that it shares with the service. So there is no password to choose or to leak.
  postgres:
    image: postgres:17
    network_mode: none
    environment:
      POSTGRES_USER: livesysid
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - data:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, since on its first start the image runs a temporary server on the socket.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=livesysid]
      interval: 2s
      start_period: 5m
    shm_size: 256m
    restart: unless-stopped
    stop_grace_period: 1m
