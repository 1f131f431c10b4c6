-- One child is dropped and another stops inheriting, so their rows leave the parent.
-- @schema
CREATE TABLE shape (id int PRIMARY KEY);
CREATE TABLE round (PRIMARY KEY (id)) INHERITS (shape);
CREATE TABLE square (PRIMARY KEY (id)) INHERITS (shape);
-- @existing
INSERT INTO shape VALUES (1);
INSERT INTO round VALUES (2);
INSERT INTO square VALUES (3);
-- @changes
DROP TABLE round;
ALTER TABLE square NO INHERIT shape;
-- @holds
SELECT count(*) = 1 FROM shape
