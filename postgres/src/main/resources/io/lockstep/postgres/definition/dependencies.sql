-- What each user object depends on, and whether it is only a piece of that.
SELECT concat_ws('/', classid::regclass, objid, nullif(objsubid, 0)) AS dependent, concat_ws('/', refclassid::regclass, refobjid, nullif(refobjsubid, 0)) AS referenced,
  deptype IN ('e', 'i') OR (classid = 'pg_attrdef'::regclass AND deptype = 'a') AS piece
FROM pg_depend WHERE objid >= 16384 AND objid ${chosen} AND classid = ANY ('{pg_am, pg_attrdef, pg_cast, pg_class, pg_collation, pg_constraint,
  pg_conversion, pg_extension, pg_foreign_data_wrapper, pg_foreign_server, pg_language, pg_namespace, pg_opclass, pg_operator, pg_opfamily, pg_policy,
  pg_proc, pg_rewrite, pg_statistic_ext, pg_transform, pg_trigger, pg_ts_config, pg_ts_dict, pg_ts_parser, pg_ts_template, pg_type}'::regclass[]::oid[])
