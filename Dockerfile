# One image serves every role. EXTRAS=s3 gives a small one for the site, and EXTRAS=s3,vllm one for GPUs.
FROM python:3.11-slim-trixie AS wheel
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM python:3.11-slim-trixie
ARG EXTRAS=s3
# Backups need pg_dump. Triton, under vLLM, compiles its kernels' launchers with gcc.
ARG PACKAGES=postgresql-client
RUN apt-get update && apt-get install -y --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /tmp/
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --no-cache-dir --constraint /tmp/constraints.txt "$(ls /wheel/misstep-*.whl)[$EXTRAS]"
RUN useradd --uid 1000 --create-home misstep && install -d -o misstep -g misstep -m 700 /data /backups
USER 1000
WORKDIR /data
ENV MISSTEP_HOME=/data MISSTEP_HOST=0.0.0.0 HF_HOME=/data/huggingface PYTHONUNBUFFERED=1
EXPOSE 8000
CMD ["misstep", "web"]
