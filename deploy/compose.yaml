# The gateway, and a network on which it is a guest's only route.
# See docs/operations/deploy.md.
name: keyhatch

services:
  keyhatch:
    build: ..
    image: keyhatch
    pull_policy: build
    restart: unless-stopped
    stop_grace_period: 30s # longer than limits.shutdown_grace
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    sysctls:
      net.ipv4.ip_forward: 0 # it has a leg in both networks, and must not join them
    env_file:
      - { path: .env, required: false }
    environment: # Nango's own secrets are none of the gateway's business
      NANGO_ENCRYPTION_KEY: ""
      NANGO_DB_PASSWORD: ""
      NANGO_DASHBOARD_PASSWORD: ""
    volumes:
      - ./etc:/etc/keyhatch:ro
      - state:/var/lib/keyhatch
    networks:
      outside:
        ipv4_address: 172.30.31.2 # etc/keyhatch.yaml binds the admin and metrics ports to it
      sandbox:
    ports:
      - 127.0.0.1:3100:3100
      - 127.0.0.1:9464:9464

  # The pattern for a guest. Put your agent's image and entrypoint in their place.
  guest:
    profiles: [guest]
    image: keyhatch
    pull_policy: never
    entrypoint: [nh]
    command: [list]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      NH_API_URL: http://keyhatch:3001/connector
      NH_CALL_TOKEN:
      NH_MCP_URL: http://keyhatch:3001/mcp
    networks: [sandbox]

  nango:
    profiles: [nango]
    image: nangohq/nango-server:hosted
    platform: linux/amd64
    restart: unless-stopped
    depends_on:
      nango-db: { condition: service_healthy }
    environment:
      NANGO_ENCRYPTION_KEY: ${NANGO_ENCRYPTION_KEY:-}
      NANGO_DB_HOST: nango-db
      NANGO_DB_NAME: nango
      NANGO_DB_USER: nango
      NANGO_DB_PASSWORD: ${NANGO_DB_PASSWORD:-}
      NANGO_DB_SSL: "false"
      RECORDS_DATABASE_URL: postgresql://nango:${NANGO_DB_PASSWORD:-}@nango-db:5432/nango
      SERVER_PORT: 3003
      NANGO_SERVER_URL: ${NANGO_PUBLIC_SERVER_URL:-http://localhost:3003}
      NANGO_PUBLIC_SERVER_URL: ${NANGO_PUBLIC_SERVER_URL:-http://localhost:3003}
      NANGO_PUBLIC_CONNECT_URL: ${NANGO_PUBLIC_CONNECT_URL:-http://localhost:3009}
      FLAG_SERVE_CONNECT_UI: "true"
      FLAG_AUTH_ENABLED: "false" # no sign-up: the dashboard asks for the name and password below
      NANGO_DASHBOARD_USERNAME: admin
      NANGO_DASHBOARD_PASSWORD: ${NANGO_DASHBOARD_PASSWORD:-}
      NANGO_LOGS_ENABLED: "false"
    networks: [outside, nango-db]
    ports:
      - 127.0.0.1:3003:3003
      - 127.0.0.1:3009:3009

  nango-db:
    profiles: [nango]
    image: postgres:16-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: nango
      POSTGRES_PASSWORD: ${NANGO_DB_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nango]
      interval: 2s
      retries: 30
    volumes:
      - nango-db:/var/lib/postgresql/data
    networks: [nango-db]

networks:
  outside:
    ipam:
      config:
        - { subnet: 172.30.31.0/24, ip_range: 172.30.31.128/25 }
  sandbox:
    internal: true
    driver_opts:
      # Without this, guests could reach the Docker host at the bridge's address. Needs Docker Engine 28.
      com.docker.network.bridge.gateway_mode_ipv4: isolated
  nango-db:
    internal: true

volumes:
  state:
  nango-db:
