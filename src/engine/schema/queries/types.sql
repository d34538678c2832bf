--- with pg_namespace
SELECT 'schema' AS kind, 'pg_namespace'::regclass::oid AS class, space_id AS id, prefix AS name, space AS label,
    'SCHEMA' AS word, nspowner::regrole::text AS owner, '' AS definition, 'CREATE SCHEMA ' || prefix AS make
FROM space JOIN pg_namespace n ON n.oid = space_id
WHERE (space_id >= 16384 OR space = 'public')
    AND space_id NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_namespace'::regclass AND deptype = 'e')

--- each pg_extension
-- As with pg_dump, the target gets its own default version.
SELECT 'extension' AS kind, e.oid AS id, quote_ident(extname) AS name, extname::text AS label, space,
    'EXTENSION' AS word, '' AS definition, extversion AS stamp,
    format('CREATE EXTENSION %I SCHEMA %s', extname, prefix) AS make, format('ALTER EXTENSION %I UPDATE', extname) AS change
FROM pg_extension e JOIN space ON space_id = extnamespace

--- each pg_collation
SELECT 'collation' AS kind, c.oid AS id, name, collname::text AS label, space, 'COLLATION' AS word,
    collowner::regrole::text AS owner, definition, format('CREATE COLLATION %s (%s)', name, definition) AS make
FROM pg_collation c JOIN space ON space_id = collnamespace, to_jsonb(c) AS facts, LATERAL (
    SELECT format('%s.%I', prefix, collname) AS name, concat_ws(', ',
        CASE WHEN facts ->> 'collprovider' IN ('i', 'b') THEN format('provider = %s, locale = %L',
                CASE facts ->> 'collprovider' WHEN 'i' THEN 'icu' ELSE 'builtin' END,
                coalesce(facts ->> 'colllocale', facts ->> 'colliculocale', facts ->> 'collcollate'))
            ELSE format('lc_collate = %L, lc_ctype = %L', facts ->> 'collcollate', facts ->> 'collctype') END,
        CASE WHEN facts ->> 'collisdeterministic' = 'false' THEN 'deterministic = false' END,
        'rules = ' || quote_literal(facts ->> 'collicurules')) AS definition) AS parts

--- each pg_conversion
SELECT 'conversion' AS kind, c.oid AS id, format('%s.%I', prefix, conname) AS name, 'CONVERSION' AS word,
    conowner::regrole::text AS owner,
    format('CREATE %sCONVERSION %s.%I FOR %L TO %L FROM %s', CASE WHEN condefault THEN 'DEFAULT ' END, prefix, conname,
        pg_encoding_to_char(conforencoding), pg_encoding_to_char(contoencoding), conproc::regproc) AS make
FROM pg_conversion c JOIN space ON space_id = connamespace

--- each pg_type
SELECT 'type' AS kind, t.oid AS id, name, typname::text AS label, space, typowner::regrole::text AS owner,
    CASE typtype WHEN 'd' THEN 'DOMAIN' ELSE 'TYPE' END AS word, definition,
    format('CREATE %s %s %s', CASE typtype WHEN 'd' THEN 'DOMAIN' ELSE 'TYPE' END, name, CASE typtype
        WHEN 'r' THEN concat(definition,
            (SELECT ', multirange_type_name = ' || rngmultitypid::regtype FROM pg_range -- since 14
                WHERE rngtypid = t.oid AND @target >= 140000), -- since 14
            ')') ELSE definition END) AS make
FROM pg_type t JOIN space ON space_id = typnamespace AND typisdefined, LATERAL (
    SELECT format('%s.%I', prefix, typname) AS name, CASE typtype
        WHEN 'e' THEN (SELECT format('AS ENUM (%s)', string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder))
            FROM pg_enum WHERE enumtypid = t.oid)
        WHEN 'c' THEN (SELECT format('AS (%s)', string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
                (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation l
                    WHERE l.oid = attcollation AND attcollation <> a.typcollation)), ', ' ORDER BY attnum))
            FROM pg_attribute JOIN pg_type a ON a.oid = atttypid WHERE attrelid = t.typrelid AND NOT attisdropped)
        WHEN 'd' THEN concat('AS ', format_type(typbasetype, typtypmod),
            (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation l, pg_type b
                WHERE l.oid = t.typcollation AND b.oid = t.typbasetype AND b.typcollation <> l.oid))
        WHEN 'r' THEN (SELECT concat('AS RANGE (subtype = ', format_type(rngsubtype, -1),
                (SELECT format(', subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname) FROM pg_opclass o
                    WHERE o.oid = rngsubopc AND NOT opcdefault),
                (SELECT format(', collation = %s.%I', collnamespace::regnamespace, collname) FROM pg_collation l, pg_type b
                    WHERE l.oid = rngcollation AND b.oid = rngsubtype AND b.typcollation <> l.oid),
                ', canonical = ' || nullif(rngcanonical::text, '-'), ', subtype_diff = ' || nullif(rngsubdiff::text, '-'))
            FROM pg_range WHERE rngtypid = t.oid)
        WHEN 'b' THEN concat('(input = ', typinput, ', output = ', typoutput,
            ', receive = ' || nullif(typreceive::text, '-'), ', send = ' || nullif(typsend::text, '-'),
            ', typmod_in = ' || nullif(typmodin::text, '-'), ', typmod_out = ' || nullif(typmodout::text, '-'),
            ', analyze = ' || nullif(typanalyze::text, '-'),
            ', subscript = ' || nullif(typsubscript::text, '-'), -- since 14
            ', internallength = ', CASE WHEN typlen < 0 THEN 'variable' ELSE typlen::text END,
            CASE WHEN typbyval THEN ', passedbyvalue' END, CASE WHEN typispreferred THEN ', preferred = true' END,
            CASE WHEN typcollation <> 0 THEN ', collatable = true' END,
            ', alignment = ', ('{char,int2,int4,double}'::text[])[strpos('csid', typalign::text)],
            ', storage = ', ('{plain,external,main,extended}'::text[])[strpos('pemx', typstorage::text)],
            ', element = ' || nullif(typelem, 0)::regtype, ', default = ' || quote_literal(typdefault),
            format(', category = %L, delimiter = %L)', typcategory, typdelim))
        ELSE '' END AS definition) AS parts

--- with pg_type
-- A type whose own functions must name it starts as a shell.
SELECT 'shell type' AS kind, 'pg_type'::regclass::oid AS class, t.oid AS id, format('%s.%I', prefix, typname) AS name,
    '' AS definition, format('CREATE TYPE %s.%I', prefix, typname) AS make
FROM pg_type t JOIN space ON space_id = typnamespace
WHERE t.oid >= 16384 AND (typtype = 'b' OR NOT typisdefined OR t.oid IN (SELECT rngtypid FROM pg_range WHERE rngcanonical::oid <> 0))
    AND t.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_type'::regclass AND deptype IN ('e', 'i'))

--- with pg_type
SELECT kind, 'pg_type'::regclass::oid AS class, t.oid AS id, 'of ' || t.oid::regtype AS name, setting AS definition,
    format('ALTER DOMAIN %s SET %s', t.oid::regtype, setting) AS make,
    format('ALTER DOMAIN %s DROP %s', t.oid::regtype, resetting) AS unmake, kind = 'not null' AS rejects,
    t.xmin::text AS born
FROM pg_type t, LATERAL (
    SELECT 'not null' AS kind, 'NOT NULL' AS setting, 'NOT NULL' AS resetting WHERE typnotnull
    UNION ALL SELECT 'default of domain', 'DEFAULT ' || pg_get_expr(typdefaultbin, 0), 'DEFAULT' WHERE typdefaultbin IS NOT NULL
) AS facet
WHERE t.oid >= 16384 AND typtype = 'd'
    AND t.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_type'::regclass AND deptype = 'e')

--- each pg_cast
SELECT 'cast' AS kind, c.oid AS id, name, 'CAST' AS word, concat('CREATE CAST ', name,
    CASE castmethod WHEN 'b' THEN ' WITHOUT FUNCTION' WHEN 'i' THEN ' WITH INOUT' ELSE ' WITH FUNCTION ' || castfunc::regprocedure END,
    CASE castcontext WHEN 'a' THEN ' AS ASSIGNMENT' WHEN 'i' THEN ' AS IMPLICIT' END) AS make
FROM pg_cast c, format('(%s AS %s)', format_type(castsource, -1), format_type(casttarget, -1)) AS name

--- each pg_transform
SELECT 'transform' AS kind, t.oid AS id, name, 'TRANSFORM' AS word, format('CREATE TRANSFORM %s (%s)', name, concat_ws(', ',
    'FROM SQL WITH FUNCTION ' || nullif(trffromsql::oid, 0)::regprocedure,
    'TO SQL WITH FUNCTION ' || nullif(trftosql::oid, 0)::regprocedure)) AS make
FROM pg_transform t JOIN pg_language l ON l.oid = trflang, format('FOR %s LANGUAGE %I', trftype::regtype, lanname) AS name
