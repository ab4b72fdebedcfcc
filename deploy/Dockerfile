# From the repository's root: docker build --file deploy/Dockerfile --tag prequent:0.1.0 .
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/prequent \
    && /opt/prequent/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[registry]" \
    && install --mode 755 /src/deploy/image/with-kernels /opt/prequent/bin/
ENV PATH=/opt/prequent/bin:$PATH
ARG LEARNERS="auto linear"
RUN PREQUENT_CACHE_DIR=/opt/prequent with-kernels python /src/deploy/image/precompile.py $LEARNERS

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home prequent \
    && install --directory --owner prequent --mode 700 /var/cache/prequent
COPY --from=build /opt/prequent /opt/prequent
ENV PATH=/opt/prequent/bin:$PATH \
    PREQUENT_CACHE_DIR=/tmp/prequent \
    PREQUENT_LISTEN=0.0.0.0:9464 \
    XDG_CACHE_HOME=/var/cache
USER 10001
VOLUME /var/cache/prequent
EXPOSE 9464
ENTRYPOINT ["with-kernels"]
CMD ["prequent", "run", "/etc/prequent/config.toml"]
