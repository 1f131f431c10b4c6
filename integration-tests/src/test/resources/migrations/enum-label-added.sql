-- An enum gains a label on the source alone, and a row uses it.
-- @schema
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TABLE parcel (id int PRIMARY KEY, size size);
-- @existing
INSERT INTO parcel VALUES (1, 'small');
-- @changes
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
INSERT INTO parcel VALUES (2, 'medium');
-- @stops ALTER TYPE ... ADD VALUE
-- @target-remedy
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
