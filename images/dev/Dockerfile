# The dev image, for those who have a registry: docker build -t berth-dev images/dev
ARG BASE=berth-base
FROM ${BASE}

COPY packages setup.sh opencode-version /tmp/recipe/
RUN apt-get update \
 && sed 's/#.*//' /tmp/recipe/packages \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
 && npm install --global --prefix /usr/local --cache /tmp/recipe/cache \
      "opencode-ai@$(cat /tmp/recipe/opencode-version)" \
 && sh /tmp/recipe/setup.sh \
 && rm -rf /tmp/recipe /var/lib/apt/lists/*
