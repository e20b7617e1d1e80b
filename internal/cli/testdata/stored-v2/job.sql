-- store.zip has format 2, and was left by a holder that was killed, with commits only in its log.
CREATE TABLE trips (origin STRING, via STRING, goal STRING);
CREATE TABLE results (place STRING);

SET 'pipeline.name' = 'places';

INSERT INTO results SELECT origin FROM trips UNION SELECT via FROM trips UNION SELECT goal FROM trips;
