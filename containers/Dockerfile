# paddock at its pins. Build it at the repository's root:
#   docker build --file containers/Dockerfile --tag paddock .

# Any image with sh, and with Python 3.11 or newer and its venv module.
ARG BASE=docker.io/library/python:3.11.7-slim-bookworm
FROM ${BASE}

# Such as "[mujoco,wandb]".
ARG EXTRAS=""
COPY . /source
RUN python3 -m venv /opt/paddock \
    && /opt/paddock/bin/python -m pip install --no-cache-dir \
        --constraint /source/workflow/envs/constraints.txt "/source${EXTRAS}"

# Whoever runs the image may write to /tmp, and to nothing else in it.
ENV PATH=/opt/paddock/bin:$PATH HOME=/tmp USER=paddock
WORKDIR /work
CMD ["paddock", "--help"]
