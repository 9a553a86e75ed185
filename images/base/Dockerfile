# The base image, for those who have a registry to start from: docker build -t berth-base images/base
ARG DEBIAN=debian:bookworm-slim
FROM ${DEBIAN}

COPY packages setup.sh /tmp/recipe/
RUN apt-get update \
 && sed 's/#.*//' /tmp/recipe/packages \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends \
 && sh /tmp/recipe/setup.sh \
 && rm -rf /tmp/recipe /var/lib/apt/lists/*

# An image's PATH replaces berth's, and Debian's lacks the folder that pip and npm install into.
ENV PATH=/work/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
