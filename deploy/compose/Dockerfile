# berthd and its CLI, from the .deb of scripts/package. BASE is the release that it was built on.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

COPY berth_*.deb /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates /tmp/berth_*.deb \
 && rm -rf /tmp/berth_*.deb /var/lib/apt/lists/*

ENV BERTH_HOME=/var/lib/berth SANDBOX_BROKER_URL=http://127.0.0.1:7411
CMD ["berthd", "--config", "/etc/berth/berth.yaml"]
