# Two replicas on one PostgreSQL, behind nginx. From the repository's root:
#
#     export MRFD_API_KEY=$(openssl rand -hex 24) POSTGRES_PASSWORD=$(openssl rand -hex 24)
#     docker compose -f deploy/compose.yaml up --build
name: mrfd

services:
  mrfd:
    build: ..
    environment:
      MRFD_DATABASE: postgresql://mrfd@database/mrfd
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      MRFD_API_KEY: ${MRFD_API_KEY:?set MRFD_API_KEY}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy
    deploy:
      replicas: 2
      resources:
        limits:
          memory: 4G

  proxy:
    image: nginx:stable-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    restart: unless-stopped
    depends_on: [mrfd]

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: mrfd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, which stays closed while the image sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mrfd]
      interval: 2s
      retries: 30

volumes:
  database:
