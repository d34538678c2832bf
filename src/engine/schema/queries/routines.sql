--- each pg_language
SELECT 'language' AS kind, oid AS id, quote_ident(lanname) AS name, 'LANGUAGE' AS word, lanowner::regrole::text AS owner,
    concat('CREATE ', CASE WHEN lanpltrusted THEN 'TRUSTED ' END, 'LANGUAGE ', quote_ident(lanname),
        ' HANDLER ', lanplcallfoid::regproc, ' INLINE ' || nullif(laninline, 0)::regproc,
        ' VALIDATOR ' || nullif(lanvalidator, 0)::regproc) AS make
FROM pg_language

--- each pg_proc
SELECT 'function' AS kind, p.oid AS id, p.oid::regprocedure::text AS name, proname::text AS label, space,
    CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END AS word, -- since 11
    'FUNCTION' AS word, -- before 11
    proowner::regrole::text AS owner, pg_get_functiondef(p.oid) AS make, pg_get_functiondef(p.oid) AS change
FROM pg_proc p JOIN space ON space_id = pronamespace WHERE p.oid NOT IN (SELECT aggfnoid FROM pg_aggregate)

--- each pg_proc
SELECT 'aggregate' AS kind, p.oid AS id, proname::text AS label, space, 'AGGREGATE' AS word, proowner::regrole::text AS owner,
    format('%s.%I(%s)', prefix, proname, CASE pronargs WHEN 0 THEN '*' ELSE pg_get_function_identity_arguments(p.oid) END) AS name,
    concat(format('CREATE AGGREGATE %s.%I(%s) (', prefix, proname,
            CASE pronargs WHEN 0 THEN '*' ELSE pg_get_function_arguments(p.oid) END),
        'sfunc = ', aggtransfn, ', stype = ', format_type(aggtranstype, -1), ', sspace = ' || nullif(aggtransspace, 0),
        ', initcond = ' || quote_literal(agginitval), ', finalfunc = ' || nullif(aggfinalfn::text, '-'),
        CASE WHEN aggfinalextra THEN ', finalfunc_extra' END,
        CASE WHEN aggfinalmodify <> CASE aggkind WHEN 'n' THEN 'r' ELSE 'w' END::"char" THEN ', finalfunc_modify = ' -- since 11
            || ('{read_only,shareable,read_write}'::text[])[strpos('rsw', aggfinalmodify::text)] END, -- since 11
        CASE WHEN aggmfinalmodify <> CASE aggkind WHEN 'n' THEN 'r' ELSE 'w' END::"char" THEN ', mfinalfunc_modify = ' -- since 11
            || ('{read_only,shareable,read_write}'::text[])[strpos('rsw', aggmfinalmodify::text)] END, -- since 11
        ', combinefunc = ' || nullif(aggcombinefn::text, '-'), ', serialfunc = ' || nullif(aggserialfn::text, '-'), -- since 9.6
        ', deserialfunc = ' || nullif(aggdeserialfn::text, '-'), -- since 9.6
        CASE proparallel WHEN 's' THEN ', parallel = safe' WHEN 'r' THEN ', parallel = restricted' END, -- since 9.6
        ', msfunc = ' || nullif(aggmtransfn::text, '-'), ', minvfunc = ' || nullif(aggminvtransfn::text, '-'),
        ', mstype = ' || format_type(nullif(aggmtranstype, 0), -1), ', msspace = ' || nullif(aggmtransspace, 0),
        ', minitcond = ' || quote_literal(aggminitval), ', mfinalfunc = ' || nullif(aggmfinalfn::text, '-'),
        CASE WHEN aggmfinalextra THEN ', mfinalfunc_extra' END,
        (SELECT format(', sortop = OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator o WHERE o.oid = aggsortop),
        CASE aggkind WHEN 'h' THEN ', hypothetical' END, ')') AS make
FROM pg_proc p JOIN space ON space_id = pronamespace JOIN pg_aggregate ON aggfnoid = p.oid

--- each pg_operator
SELECT 'operator' AS kind, p.oid AS id, 'OPERATOR' AS word, oprowner::regrole::text AS owner,
    format('%s.%s (%s, %s)', prefix, oprname, coalesce(nullif(oprleft, 0)::regtype::text, 'NONE'),
        coalesce(nullif(oprright, 0)::regtype::text, 'NONE')) AS name,
    concat('CREATE OPERATOR ', prefix, '.', oprname, ' (procedure = ', oprcode,
        ', leftarg = ' || nullif(oprleft, 0)::regtype, ', rightarg = ' || nullif(oprright, 0)::regtype,
        (SELECT format(', commutator = OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname) FROM pg_operator o WHERE o.oid = p.oprcom),
        (SELECT format(', negator = OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname) FROM pg_operator o WHERE o.oid = p.oprnegate),
        ', restrict = ' || nullif(oprrest::text, '-'), ', join = ' || nullif(oprjoin::text, '-'),
        CASE WHEN oprcanhash THEN ', hashes' END, CASE WHEN oprcanmerge THEN ', merges' END, ')') AS make
FROM pg_operator p JOIN space ON space_id = oprnamespace WHERE oprcode::oid <> 0

--- each pg_am
SELECT 'access method' AS kind, oid AS id, quote_ident(amname) AS name, 'ACCESS METHOD' AS word,
    format('CREATE ACCESS METHOD %I TYPE %s HANDLER %s', amname, CASE amtype WHEN 'i' THEN 'INDEX' ELSE 'TABLE' END, amhandler) AS make
FROM pg_am

--- each pg_opfamily
SELECT 'operator family' AS kind, f.oid AS id, name, 'OPERATOR FAMILY' AS word, opfowner::regrole::text AS owner,
    'CREATE OPERATOR FAMILY ' || name AS make
FROM pg_opfamily f JOIN space ON space_id = opfnamespace JOIN pg_am m ON m.oid = opfmethod,
    format('%s.%I USING %I', prefix, opfname, amname) AS name

--- with pg_opclass pg_amop pg_amproc
-- An operator or a function belongs to a class, or else to the family alone.
, member AS (
    SELECT classid, objid, refclassid, refobjid, signature, text
    FROM pg_depend JOIN (
        SELECT 'pg_amop'::regclass AS classid, a.oid AS objid,
            format('OPERATOR %s (%s, %s)', amopstrategy, amoplefttype::regtype, amoprighttype::regtype) AS signature,
            concat('OPERATOR ', amopstrategy, ' ', amopopr::regoperator, (SELECT format(' FOR ORDER BY %s.%I',
                opfnamespace::regnamespace, opfname) FROM pg_opfamily f WHERE f.oid = amopsortfamily)) AS text
        FROM pg_amop a WHERE a.oid >= 16384
        UNION ALL SELECT 'pg_amproc'::regclass, oid, start, start || ' ' || amproc::regprocedure
        FROM pg_amproc, format('FUNCTION %s (%s, %s)', amprocnum, amproclefttype::regtype, amprocrighttype::regtype) AS start
        WHERE oid >= 16384) AS found USING (classid, objid)
    WHERE refclassid IN ('pg_opclass'::regclass, 'pg_opfamily'::regclass) AND deptype IN ('a', 'i')
), of_extension AS (
    SELECT classid, objid FROM pg_depend WHERE classid IN ('pg_opclass'::regclass, 'pg_opfamily'::regclass) AND deptype = 'e'
)
SELECT 'operator class' AS kind, 'pg_opclass'::regclass::oid AS class, c.oid AS id, 'OPERATOR CLASS' AS word,
    format('%s.%I USING %I', prefix, opcname, amname) AS name, opcowner::regrole::text AS owner,
    format('CREATE OPERATOR CLASS %s.%I %sFOR TYPE %s USING %I FAMILY %s.%I AS %s', prefix, opcname,
        CASE WHEN opcdefault THEN 'DEFAULT ' END, opcintype::regtype, amname, opfnamespace::regnamespace, opfname,
        coalesce(nullif(concat_ws(', ', 'STORAGE ' || nullif(opckeytype, 0)::regtype, (SELECT string_agg(text, ', ' ORDER BY text)
            FROM member WHERE refclassid = 'pg_opclass'::regclass AND refobjid = c.oid)), ''), 'STORAGE ' || opcintype::regtype)) AS make,
    NULL AS unmake
FROM pg_opclass c JOIN space ON space_id = opcnamespace JOIN pg_am m ON m.oid = opcmethod JOIN pg_opfamily f ON f.oid = opcfamily
WHERE c.oid >= 16384 AND ('pg_opclass'::regclass::oid, c.oid) NOT IN (SELECT * FROM of_extension)
UNION ALL
SELECT 'member', classid, objid, NULL, format('%s of %s', signature, family), NULL,
    format('ALTER OPERATOR FAMILY %s ADD %s', family, text), format('ALTER OPERATOR FAMILY %s DROP %s', family, signature)
FROM member JOIN pg_opfamily f ON f.oid = refobjid JOIN pg_am m ON m.oid = opfmethod,
    format('%s.%I USING %I', opfnamespace::regnamespace, opfname, amname) AS family
WHERE refclassid = 'pg_opfamily'::regclass AND f.oid >= 16384 AND (refclassid, refobjid) NOT IN (SELECT * FROM of_extension)

--- each pg_ts_parser
SELECT 'text search parser' AS kind, p.oid AS id, format('%s.%I', prefix, prsname) AS name, 'TEXT SEARCH PARSER' AS word,
    format('CREATE TEXT SEARCH PARSER %s.%I (start = %s, gettoken = %s, end = %s, lextypes = %s%s)', prefix, prsname,
        prsstart, prstoken, prsend, prslextype, ', headline = ' || nullif(prsheadline::text, '-')) AS make
FROM pg_ts_parser p JOIN space ON space_id = prsnamespace

--- each pg_ts_template
SELECT 'text search template' AS kind, t.oid AS id, format('%s.%I', prefix, tmplname) AS name, 'TEXT SEARCH TEMPLATE' AS word,
    format('CREATE TEXT SEARCH TEMPLATE %s.%I (lexize = %s%s)', prefix, tmplname, tmpllexize,
        ', init = ' || nullif(tmplinit::text, '-')) AS make
FROM pg_ts_template t JOIN space ON space_id = tmplnamespace

--- each pg_ts_dict
SELECT 'text search dictionary' AS kind, d.oid AS id, name, dictname::text AS label, space, 'TEXT SEARCH DICTIONARY' AS word,
    dictowner::regrole::text AS owner, format('CREATE TEXT SEARCH DICTIONARY %s (template = %s.%I%s)', name,
        tmplnamespace::regnamespace, tmplname, ', ' || dictinitoption) AS make
FROM pg_ts_dict d JOIN space ON space_id = dictnamespace JOIN pg_ts_template t ON t.oid = dicttemplate,
    format('%s.%I', prefix, dictname) AS name

--- each pg_ts_config
SELECT 'text search configuration' AS kind, c.oid AS id, name, cfgname::text AS label, space,
    'TEXT SEARCH CONFIGURATION' AS word, cfgowner::regrole::text AS owner,
    format('CREATE TEXT SEARCH CONFIGURATION %s (parser = %s.%I)%s', name, prsnamespace::regnamespace, prsname, mappings) AS make,
    format('ALTER TEXT SEARCH CONFIGURATION %s DROP MAPPING IF EXISTS FOR %s%s', name,
        (SELECT string_agg(quote_ident(alias), ', ') FROM ts_token_type(cfgparser)), mappings) AS change
FROM pg_ts_config c JOIN space ON space_id = cfgnamespace JOIN pg_ts_parser p ON p.oid = cfgparser,
    format('%s.%I', prefix, cfgname) AS name, LATERAL (
    SELECT string_agg(format('; ALTER TEXT SEARCH CONFIGURATION %s ADD MAPPING FOR %I WITH %s', name, alias, dictionaries),
        '' ORDER BY tokid) AS mappings
    FROM ts_token_type(cfgparser) JOIN (
        SELECT maptokentype AS tokid, string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno) AS dictionaries
        FROM pg_ts_config_map WHERE mapcfg = c.oid GROUP BY 1) AS mapped USING (tokid)) AS parts
