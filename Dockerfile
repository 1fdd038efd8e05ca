FROM python:3.13-slim-trixie AS base

# Numba keys its cache by CPU, so the target is named: kernels built for the builder's own CPU would be compiled
# again on any other. "generic" runs everywhere. "x86-64-v3" is faster, and needs AVX2.
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/var/cache/livesysid \
    PATH=/opt/livesysid/bin:$PATH


FROM base AS build
WORKDIR /src
COPY constraints.txt .
RUN python -m venv /opt/livesysid && pip install --no-cache-dir --constraint constraints.txt pip
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt --build-constraint constraints.txt .


FROM base
COPY --from=build /opt/livesysid /opt/livesysid
# Numba reads a cache only where it could also write.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data --no-log-init livesysid \
    && install -d -o livesysid -g livesysid /data /var/cache/livesysid
USER 10001:10001
WORKDIR /data
RUN python -c "from livesysid.core import prepare; prepare()"

ENV LIVESYSID_HOST=0.0.0.0 \
    LIVESYSID_PORT=8000
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD python -c "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:$LIVESYSID_PORT/readyz')"
ENTRYPOINT ["livesysid"]
CMD ["serve"]
