FROM rust:1.95-bookworm AS build
# What it takes to watch the first of two builds at work. LLVM's version is the compiler's.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends llvm-22 nginx-light python3 wrk \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN make tuned nh notices

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/keyhatch --shell /usr/sbin/nologin keyhatch \
    && install -d -o keyhatch -g keyhatch -m 0700 /var/lib/keyhatch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# nh is static, so that a sandbox's image can copy it out of this one.
COPY --from=build /src/target/tuned/keyhatch /src/target/nh /usr/local/bin/
COPY deploy/keyhatch.yaml /etc/keyhatch/
COPY --from=build /src/LICENSE /src/target/THIRD-PARTY-NOTICES /usr/share/doc/keyhatch/
ENV KEYHATCH_CONFIG=/etc/keyhatch/keyhatch.yaml
# Numeric, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/keyhatch
EXPOSE 3001 9464
ENTRYPOINT ["keyhatch"]
CMD ["serve"]
