# A Connect worker with both plugins. Build it from the top of the checkout:
#   docker build -f docker/Dockerfile -t lockstep-connect .
# For Strimzi, add --build-arg BASE=IMAGE, with the Kafka image that your operator uses.
ARG BASE=apache/kafka:4.4.0

FROM maven:3.9-eclipse-temurin-17 AS build
COPY . /src
WORKDIR /src
RUN mvn -q -B -Dquick -Dmaven.test.skip -pl connector-source,connector-sink -am package \
 && mvn -q -B -N dependency:copy -Dartifact=io.prometheus.jmx:jmx_prometheus_javaagent:1.0.1 -DoutputDirectory=/exporter -Dmdep.stripVersion \
 && mkdir /plugins && cd /plugins \
 && for archive in /src/connector-*/target/*.zip; do jar xf "$archive"; done

FROM ${BASE}
COPY --from=build /plugins /opt/kafka/plugins
COPY --from=build /exporter /opt/lockstep
COPY docker/connect.properties docker/monitoring/exporter.yaml /opt/lockstep/
EXPOSE 8083 9404
# Strimzi has a command, settings and an exporter of its own.
CMD ["env", "KAFKA_OPTS=-javaagent:/opt/lockstep/jmx_prometheus_javaagent.jar=9404:/opt/lockstep/exporter.yaml", \
     "/opt/kafka/bin/connect-distributed.sh", "/opt/lockstep/connect.properties"]
