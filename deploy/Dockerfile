FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/screenline \
    && /opt/screenline/bin/pip install --no-cache-dir --constraint /source/requirements/all.txt "/source[stack]"

FROM python:3.11-slim
COPY --from=build /opt/screenline /opt/screenline
RUN useradd --create-home --uid 10001 screenline
USER 10001
WORKDIR /home/screenline
ENV PATH=/opt/screenline/bin:$PATH NUMBA_CACHE_DIR=/home/screenline/.cache/numba
ENTRYPOINT ["screenline"]
