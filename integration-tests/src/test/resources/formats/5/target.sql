CREATE TABLE t (id int PRIMARY KEY, v text);
CREATE TABLE log (line text);
COPY t FROM STDIN;
1	loaded
2	loaded
\.
COPY log FROM STDIN;
before
\.
COPY lockstep.version FROM STDIN;
1
2
3
4
5
\.
COPY lockstep.streams FROM STDIN;
stored	s2-sink	1695b431-21b0-49aa-b364-7af13f32b1e0	2026-12-25 09:35:42.238117+00	0	the source connector	\N	\N	The sink has lost the target.	{"Table public.t awaits a reload."}	earlier	\N
\.
COPY lockstep.progress FROM STDIN;
stored	0/1BB1658	2	1798191342665414	1798191341867	1798191341867	f	2026-12-25 09:35:45.478+00	0	3
\.
COPY lockstep.offsets FROM STDIN;
stored	stored.public.t	0	2
stored	stored.lockstep	0	10
stored	stored.public.log	0	1
\.
COPY lockstep.facts FROM STDIN;
stored	7470366704762327336	{"forks":[],"is":"origin","run":1798191341867,"system":"7723172975336241047","timeline":1}
stored	-3664237429414457180	{"ancestors":[],"columns":[{"base":["pg_catalog","int4",-1],"field":"id","generated":false,"identifying":true,"name":"id","required":true,"type":["pg_catalog","int4",-1]},{"base":["pg_catalog","text",-1],"field":"v","generated":false,"identifying":false,"name":"v","required":false,"type":["pg_catalog","text",-1]}],"computed":[],"deferrableKey":false,"identity":"KEY","is":"shape","primaryKey":[0],"table":["public","t"]}
stored	-8133978455557465381	{"ancestors":[],"columns":[{"base":["pg_catalog","text",-1],"field":"line","generated":false,"identifying":false,"name":"line","required":false,"type":["pg_catalog","text",-1]}],"computed":[],"deferrableKey":false,"identity":"NONE","is":"shape","primaryKey":[],"table":["public","log"]}
\.
COPY lockstep.tables FROM STDIN;
stored	public	t	public	t	f	f	\N
stored	public	log	public	log	f	f	\N
\.
COPY lockstep.layouts FROM STDIN;
stored	public	t	{"ancestors":[],"columns":[{"base":["pg_catalog","int4",-1],"field":"id","generated":false,"identifying":true,"name":"id","required":true,"type":["pg_catalog","int4",-1]},{"base":["pg_catalog","text",-1],"field":"v","generated":false,"identifying":false,"name":"v","required":false,"type":["pg_catalog","text",-1]}],"computed":[],"deferrableKey":false,"identity":"KEY","is":"shape","primaryKey":[0],"table":["public","t"]}	{}
stored	public	log	{"ancestors":[],"columns":[{"base":["pg_catalog","text",-1],"field":"line","generated":false,"identifying":false,"name":"line","required":false,"type":["pg_catalog","text",-1]}],"computed":[],"deferrableKey":false,"identity":"NONE","is":"shape","primaryKey":[],"table":["public","log"]}	{}
\.
COPY lockstep.holds FROM STDIN;
stored	7c0e3a52-6f0b-4d0e-9a57-2f1f4f6b8a11	2026-01-01 00:00:00+00	\N	paused
\.
COPY lockstep.relations FROM STDIN;
stored	16400	public	t	public	t	public.t	{"ancestors":[],"columns":[{"base":["pg_catalog","int4",-1],"field":"id","generated":false,"identifying":true,"name":"id","required":true,"type":["pg_catalog","int4",-1]},{"base":["pg_catalog","text",-1],"field":"v","generated":false,"identifying":false,"name":"v","required":false,"type":["pg_catalog","text",-1]}],"computed":[],"deferrableKey":false,"identity":"KEY","is":"shape","primaryKey":[0],"table":["public","t"]}
\.
COPY lockstep.staged FROM STDIN;
stored	7	t	0	29038168	0	0	f	TFM
\.
COPY lockstep.suspended FROM STDIN;
stored	16500	public	other
\.
COPY lockstep.large_objects FROM STDIN;
stored	16600
\.
