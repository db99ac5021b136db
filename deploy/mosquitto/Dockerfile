# Debian's Mosquitto, which the tests run against, with the programs that setup calls.
FROM debian:12.11-slim
COPY acl mosquitto.conf setup /usr/share/vendloop/
RUN apt-get update && apt-get install -y --no-install-recommends mosquitto openssl && rm -r /var/lib/apt/lists/* \
 && chmod -R a+rX /usr/share/vendloop && install -d -o mosquitto /broker
USER mosquitto
EXPOSE 8883
CMD ["mosquitto", "-c", "/broker/vendloop/mosquitto.conf"]
