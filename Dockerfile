FROM python:3.13-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/elver && /opt/elver/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.13-slim-trixie
# rasterio's wheel needs libexpat1. `elver db backup` needs a pg_dump as new as the server.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 postgresql-client-17 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/elver /opt/elver
ENV PATH=/opt/elver/bin:$PATH
RUN useradd --create-home --uid 10001 elver
USER 10001
WORKDIR /home/elver
# Compile the kernels now. On another kind of processor they compile again at the first start.
RUN python -c "from elver.engine.warmup import warm; warm(training=True)"
EXPOSE 50051 8080 9464
ENTRYPOINT ["elver"]
CMD ["serve", "--host", "0.0.0.0", "--metrics-host", "0.0.0.0"]
