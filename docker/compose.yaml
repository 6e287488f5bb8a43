# A crawl of the mock web server. From the checkout's root:
#
#   docker compose -f docker/compose.yaml up
#       one crawler on SQLite, with its dashboard at http://localhost:8080
#   docker compose -f docker/compose.yaml --profile postgres up worker workers-dashboard
#       three workers on PostgreSQL, with their dashboard at http://localhost:8081
#
# With RECRAWL_TOKEN in your environment, the dashboards ask for it and can change the crawl.
name: recrawl

x-recrawl: &recrawl
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  volumes:
    - data:/data

x-token: &token
  RECRAWL_TOKEN: ${RECRAWL_TOKEN:-}

x-on-postgres: &on-postgres
  <<: *token
  RECRAWL_DB: postgresql://recrawl@postgres:5432/recrawl
  PGPASSWORD: ${POSTGRES_PASSWORD:-recrawl}

# --serve is for the health check, and for /metrics inside the network.
x-crawl: &crawl [run, urls.txt, --budget, 10/s, --host-delay, 200ms, --serve, "0.0.0.0:8080"]

services:
  mock:
    <<: *recrawl
    command: [mock, --bind, 0.0.0.0, --name, mock, --port, "8100", --hosts, "6", --urls, urls.txt]
    healthcheck:
      test: [CMD, python, /opt/healthcheck.py, "8100", /_mock/truth]
      interval: 5s
      start_period: 30s

  crawler:
    <<: *recrawl
    command: *crawl
    environment:
      <<: *token
      RECRAWL_ALLOW_HOST: crawler
    restart: unless-stopped
    depends_on:
      mock: { condition: service_healthy }

  dashboard:
    <<: *recrawl
    command: [serve, "0.0.0.0:8080"]
    environment: *token
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      crawler: { condition: service_healthy }

  postgres:
    profiles: [postgres]
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: recrawl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-recrawl}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, recrawl]
      interval: 5s
      start_period: 30s

  worker:
    <<: *recrawl
    profiles: [postgres]
    command: *crawl
    environment:
      <<: *on-postgres
      RECRAWL_ALLOW_HOST: worker
    restart: unless-stopped
    deploy:
      replicas: 3
    depends_on:
      mock: { condition: service_healthy }
      postgres: { condition: service_healthy }

  workers-dashboard:
    <<: *recrawl
    profiles: [postgres]
    command: [serve, "0.0.0.0:8080"]
    environment: *on-postgres
    restart: unless-stopped
    ports:
      - 127.0.0.1:8081:8080
    depends_on:
      worker: { condition: service_healthy }

volumes:
  data:
  postgres:
