# start.py gets NVIDIA's compiler from pip. It exists for Linux on x86-64 and on ARM, so this serves any Mac.
FROM python:3.12-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends sudo \
    && useradd --create-home --shell /bin/bash learner \
    && echo "learner ALL=(ALL) NOPASSWD:ALL" > /etc/sudoers.d/learner
