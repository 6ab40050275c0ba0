# One image for all four services, and for `dgsim` itself: docker run --rm IMAGE status

FROM node:22-bookworm-slim AS node

# The workers of an interpreted rule need one maths library, so a cluster's machines run one build of this image.
FROM python:3.11-slim-bookworm AS base
# rasterio's wheel links to this and does not carry it.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*

FROM base AS build
# Installing dgsim builds the viewer's page, with npm.
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
WORKDIR /opt/source
COPY . .
# What the cluster's models import besides dgsim, such as "shapely networkx".
ARG MODEL_PACKAGES=""
RUN python -m venv /opt/dgsim
# The kernels are compiled in pip's own environment, and are of use only if it has the same numba.
ENV PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt
RUN --mount=type=cache,target=/root/.cache /opt/dgsim/bin/pip install --constraint constraints.txt . $MODEL_PACKAGES

FROM base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/dgsim dgsim
# A new volume takes its owner from the folder that it covers.
RUN install -d -o dgsim -g dgsim /var/lib/dgsim /var/lib/dgsim/runs /var/lib/dgsim/cache
COPY --from=build /opt/dgsim /opt/dgsim
ENV PATH=/opt/dgsim/bin:$PATH
ENV DGSIM_CACHE=/var/lib/dgsim/cache
WORKDIR /var/lib/dgsim
USER 10001:10001
ENTRYPOINT ["dgsim"]
CMD ["--help"]
