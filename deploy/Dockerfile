# From the root of the repository: docker build -f deploy/Dockerfile -t waybill .

FROM node:24-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
WORKDIR /opt/waybill
COPY --from=build /source/package.json package.json
COPY --from=build /source/bin bin
COPY --from=build /source/dist dist
COPY --from=build /source/node_modules node_modules
RUN ln -s /opt/waybill/bin/waybill.js /usr/local/bin/waybill && install -d -o node -g node -m 0700 /var/lib/waybill

# Other hosts reach the TLS services, and plain AMQP, on which a password can cross only by SCRAM.
ENV WAYBILL_DATA=/var/lib/waybill \
    NODE_OPTIONS=--v8-pool-size=0 \
    WAYBILL_SERVICES_AMQP_HOST=0.0.0.0 \
    WAYBILL_SERVICES_AMQPS_HOST=0.0.0.0 \
    WAYBILL_SERVICES_STOMPS_HOST=0.0.0.0 \
    WAYBILL_SERVICES_PORTMAPPER_HOST=0.0.0.0 \
    WAYBILL_SERVICES_JMSS_HOST=0.0.0.0 \
    WAYBILL_SERVICES_WEBS_HOST=0.0.0.0 \
    WAYBILL_SERVICES_ADMINS_HOST=0.0.0.0 \
    WAYBILL_LOG_FILE_LEVELS=none

# The image's "node" user, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/waybill
EXPOSE 5672 5671 61614 7674 7676 7678 8671
HEALTHCHECK --interval=15s --timeout=10s --start-period=10m CMD ["waybill", "health"]
ENTRYPOINT ["waybill"]
CMD ["start", "--setup"]
