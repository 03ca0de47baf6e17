FROM python:3.12-slim-bookworm

# PyTorch's build: cpu, or a CUDA one such as cu130. The CUDA wheels bring their own libraries.
ARG TORCH=cpu

ENV PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/data/huggingface \
    VLMCD_DATA_DIR=/data/vlmcd \
    VLMCD_HOST=0.0.0.0 \
    VLMCD_PORT=7860

# On a GPU, PyTorch and bitsandbytes run Triton kernels, whose launchers are compiled on first use.
RUN if [ "${TORCH}" != cpu ]; then \
        apt-get update \
        && apt-get install -y --no-install-recommends gcc libc6-dev \
        && rm -rf /var/lib/apt/lists/*; \
    fi

WORKDIR /src
COPY requirements.txt ./
RUN pip install uv==0.14.0 \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "${TORCH}" -r requirements.txt

COPY pyproject.toml README.md LICENSE* ./
COPY vlmcd ./vlmcd
RUN pip install --no-deps . \
    && useradd --create-home --uid 1000 user \
    && install -d -o user -g user /data

USER 1000
WORKDIR /home/user
VOLUME /data
EXPOSE 7860

# The front page answers while a model loads, and behind a login too.
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python", "-c", \
    "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['VLMCD_PORT'])); c.request('GET', '/'); sys.exit(c.getresponse().status != 200)"]

CMD ["vlmcd", "serve"]
