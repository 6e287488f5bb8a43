# From the checkout's root: docker build -f docker/Dockerfile -t recrawl .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
ENV UV_PROJECT_ENVIRONMENT=/opt/recrawl UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies have a layer of their own, which an edit of the source leaves cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-cache --no-dev --extra postgres --no-install-project
COPY README.md LICENSE ./
COPY alembic alembic
COPY scheduler scheduler
COPY store store
RUN uv sync --frozen --no-cache --no-dev --extra postgres --no-editable

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home recrawl && install -d -o recrawl -g recrawl /data
COPY --from=build /opt/recrawl /opt/recrawl
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/recrawl/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "/opt/healthcheck.py", "8080"]
ENTRYPOINT ["recrawl"]
CMD ["run", "--serve", "0.0.0.0:8080"]
