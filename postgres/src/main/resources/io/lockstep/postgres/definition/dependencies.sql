-- What each user object depends on, and whether it is only a piece of that.
SELECT concat_ws('/', classid::regclass, objid, nullif(objsubid, 0)), concat_ws('/', refclassid::regclass, refobjid, nullif(refobjsubid, 0)),
  deptype IN ('e', 'i') OR (classid = 'pg_attrdef'::regclass AND deptype = 'a')
FROM pg_depend WHERE objid >= 16384
