# The service and its Postgres: `docker compose up`. See docs/deployment.md.

services:
  livesysid:
    extends:
      file: deploy/services.yml
      service: livesysid
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    extends:
      file: deploy/services.yml
      service: postgres

volumes:
  data:
  socket:
