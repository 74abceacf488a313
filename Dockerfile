FROM python:3.13-slim AS build
COPY . /src
RUN python3 -m venv /opt/tocsin
RUN /opt/tocsin/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM python:3.13-slim
COPY --from=build /opt/tocsin /opt/tocsin
RUN install -d -o 8470 -g 8470 -m 700 /var/lib/tocsin
USER 8470:8470
ENV PATH=/opt/tocsin/bin:$PATH TOCSIN_DATA=/var/lib/tocsin TOCSIN_BIND=0.0.0.0:8470
VOLUME /var/lib/tocsin
EXPOSE 8470
ENTRYPOINT ["tocsin"]
CMD ["serve"]
