-- Run once, on an empty volume. vendloop owns its database and is no superuser.
\set password `cat /run/secrets/postgres_password`
CREATE ROLE vendloop LOGIN PASSWORD :'password';
CREATE DATABASE vendloop OWNER vendloop;
