# `images/base/build` makes berth's base image. Any image that berth has or can pull will do.
ARG BASE=base
FROM $BASE

COPY lint /usr/local/bin/
RUN echo 'toolchain 1' > /etc/toolchain
ENV NODE_ENV=development
