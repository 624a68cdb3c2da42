FROM python:3.12-slim
ARG EXTRAS=server,postgres
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home uzda
COPY pyproject.toml README.md constraints.txt /source/
COPY src /source/src
RUN pip install --no-cache-dir -c /source/constraints.txt "/source[$EXTRAS]" && rm -rf /source
USER uzda
WORKDIR /agent
ENTRYPOINT ["uzda"]
CMD ["serve", ".", "--host", "0.0.0.0"]
