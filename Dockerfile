ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages build
COPY . .
# The packages that own the libraries which the program names are those that it needs to run.
RUN make --silent --jobs="$(nproc)" && strip build/mrfd \
    && objdump -p build/mrfd | awk '$1 == "NEEDED" {print "*/" $2}' | xargs dpkg-query --search \
        | cut -d: -f1 | sort -u >build/packages

FROM ${BASE}
COPY --from=build /src/build/packages /tmp/packages
RUN apt-get -qq update \
    && xargs apt-get -qq install --no-install-recommends </tmp/packages >/dev/null \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* /tmp/packages \
    && useradd --uid 10001 --home-dir /data --no-create-home --shell /usr/sbin/nologin mrfd \
    && install -d -o mrfd -g mrfd -m 700 /data
COPY --from=build /src/build/mrfd /usr/local/bin/mrfd
ENV MRFD_HOST=0.0.0.0 MRFD_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s CMD ["mrfd", "health"]
ENTRYPOINT ["mrfd"]
CMD ["serve"]
