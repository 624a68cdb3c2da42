# AGENT=./my-agent POSTGRES_PASSWORD=$(openssl rand -hex 16) UZDA_MODEL=openai:NAME OPENAI_API_KEY=… docker compose up
x-uzda: &uzda
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 35s # longer than --grace
  depends_on: {db: {condition: service_healthy}}
  volumes: ["${AGENT:?Set AGENT to the folder of a contract}:/agent:ro"]
  environment:
    UZDA_STORE: postgresql://uzda:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@db/uzda
    UZDA_URL: ${UZDA_URL:-http://localhost:8000}
    UZDA_MODEL:
    UZDA_KEY:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:

services:
  db:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment: {POSTGRES_USER: uzda, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck: {test: pg_isready -h localhost -U uzda, interval: 2s, retries: 30}
  server:
    <<: *uzda
    command: serve . --host 0.0.0.0 --no-work
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://localhost:8000/readyz')"]
      interval: 10s
  worker:
    <<: *uzda
    command: worker .
    deploy: {replicas: 2}

volumes: {data: {}}
