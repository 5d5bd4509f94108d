FROM python:3.11-slim AS build
WORKDIR /src
# requirements-cluster.lock adds Dask, PostgreSQL and S3.
ARG LOCK=requirements.lock
COPY requirements*.lock ./
RUN python -m venv /opt/scorewell && /opt/scorewell/bin/pip install --no-cache-dir -r "$LOCK"
COPY pyproject.toml README.md LICENSE ./
COPY scorewell/__init__.py scorewell/__main__.py scorewell/steps.py scorewell/py.typed scorewell/
COPY client/scorewell_client client/scorewell_client
COPY app app
COPY schemas schemas
COPY services services
RUN /opt/scorewell/bin/pip install --no-cache-dir --no-deps . && /opt/scorewell/bin/pip check

FROM python:3.11-slim
# The font draws Chinese, Japanese and Korean labels in PNG plots, and LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-wqy-microhei libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home scorewell && install -d -o scorewell -m 700 /data
COPY --from=build /opt/scorewell /opt/scorewell
ENV SCOREWELL_HOST=0.0.0.0 SCOREWELL_PORT=8000 SCOREWELL_DATA_DIR=/data
ENV PATH=/opt/scorewell/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['SCOREWELL_PORT'])); c.request('GET', '/ready'); assert c.getresponse().status == 200"]
# The exec form makes the server itself receive SIGTERM.
ENTRYPOINT ["scorewell"]
CMD ["serve"]
