# Three replicas behind HAProxy, on one Postgres: `docker compose -f deploy/replicas.yml up`. See docs/deployment.md.

services:
  haproxy:
    image: haproxy:3.2
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    depends_on: [replica1, replica2, replica3]
    restart: unless-stopped

  replica1: &replica
    extends:
      file: services.yml
      service: livesysid
    depends_on:
      postgres:
        condition: service_healthy
  replica2: *replica
  replica3: *replica

  postgres:
    extends:
      file: services.yml
      service: postgres

volumes:
  data:
  socket:
