-- Functions, procedures, aggregates, operators and casts.
object(kind, name, address, parent, needs, properties, place) AS (
  SELECT 'ROUTINE', keyword || ' ' || name, address, NULL::text, NULL::text[],
    jsonb_build_object('create', rtrim(pg_get_functiondef(oid), E'\n'), 'drop', format('DROP %s %s', upper(keyword), name),
      'signature', concat_ws(' ', prokind, pg_get_function_arguments(oid), pg_get_function_result(oid)), 'body', prosrc,
      'definer', nullif(prosecdef, false), 'volatility', provolatile), oid::int8
  FROM routine WHERE prokind <> 'a'
UNION ALL
  SELECT 'OPERATOR', 'aggregate ' || name, address, NULL, NULL,
    jsonb_build_object('drop', 'DROP ROUTINE ' || name,
      'create', format('CREATE AGGREGATE %s.%I(%s) (%s)', pronamespace::regnamespace, proname,
        coalesce(nullif(pg_get_function_arguments(oid), ''), '*'), concat_ws(', ',
        'sfunc = ' || aggtransfn, 'stype = ' || aggtranstype::regtype, 'sspace = ' || nullif(aggtransspace, 0),
        'initcond = ' || quote_literal(agginitval), 'finalfunc = ' || nullif(aggfinalfn::oid, 0)::regproc,
        CASE WHEN aggfinalextra THEN 'finalfunc_extra' END,
        'finalfunc_modify = ' || CASE aggfinalmodify WHEN 'r' THEN 'read_only' WHEN 's' THEN 'shareable' ELSE 'read_write' END,
        'combinefunc = ' || nullif(aggcombinefn::oid, 0)::regproc, 'serialfunc = ' || nullif(aggserialfn::oid, 0)::regproc,
        'deserialfunc = ' || nullif(aggdeserialfn::oid, 0)::regproc, 'msfunc = ' || nullif(aggmtransfn::oid, 0)::regproc,
        'minvfunc = ' || nullif(aggminvtransfn::oid, 0)::regproc, 'mstype = ' || nullif(aggmtranstype, 0)::regtype,
        'msspace = ' || nullif(aggmtransspace, 0), 'minitcond = ' || quote_literal(aggminitval),
        'mfinalfunc = ' || nullif(aggmfinalfn::oid, 0)::regproc, CASE WHEN aggmfinalextra THEN 'mfinalfunc_extra' END,
        CASE WHEN aggmfinalfn <> 0 THEN 'mfinalfunc_modify = ' ||
          CASE aggmfinalmodify WHEN 'r' THEN 'read_only' WHEN 's' THEN 'shareable' ELSE 'read_write' END END,
        'sortop = OPERATOR(' || nullif(aggsortop, 0)::regoper || ')', CASE aggkind WHEN 'h' THEN 'hypothetical' END,
        'parallel = ' || CASE proparallel WHEN 's' THEN 'safe' WHEN 'r' THEN 'restricted' END))), oid::int8
  FROM routine JOIN pg_aggregate ON aggfnoid = oid
UNION ALL
  -- An operator with no function is a shell, which naming a commutator or a negator has made.
  SELECT 'OPERATOR', 'operator ' || o.oid::regoperator, 'pg_operator/' || o.oid, NULL, NULL,
    jsonb_build_object('drop', 'DROP OPERATOR ' || o.oid::regoperator,
      'create', format('CREATE OPERATOR %I.%s (%s)', nspname, oprname, concat_ws(', ', 'function = ' || oprcode,
        'leftarg = ' || nullif(oprleft, 0)::regtype, 'rightarg = ' || oprright::regtype,
        'commutator = OPERATOR(' || nullif(oprcom, 0)::regoper || ')', 'negator = OPERATOR(' || nullif(oprnegate, 0)::regoper || ')',
        'restrict = ' || nullif(oprrest::oid, 0)::regproc, 'join = ' || nullif(oprjoin::oid, 0)::regproc,
        CASE WHEN oprcanhash THEN 'hashes' END, CASE WHEN oprcanmerge THEN 'merges' END))), o.oid::int8
  FROM pg_operator o JOIN schema s ON s.oid = oprnamespace
  WHERE o.oid ${chosen} AND oprcode <> 0 AND NOT EXISTS (SELECT FROM implicit WHERE classid = o.tableoid AND objid = o.oid)
UNION ALL
  SELECT 'OPERATOR', 'cast ' || name, 'pg_cast/' || oid, NULL, NULL,
    jsonb_build_object('drop', 'DROP CAST ' || name, 'create', concat_ws(' ', 'CREATE CAST', name,
      CASE castmethod WHEN 'b' THEN 'WITHOUT FUNCTION' WHEN 'i' THEN 'WITH INOUT' ELSE 'WITH FUNCTION ' || castfunc::regprocedure END,
      CASE castcontext WHEN 'a' THEN 'AS ASSIGNMENT' WHEN 'i' THEN 'AS IMPLICIT' END)), oid::int8
  FROM pg_cast c, format('(%s AS %s)', castsource::regtype, casttarget::regtype) name
  WHERE oid >= 16384 AND oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = c.tableoid AND objid = c.oid))
