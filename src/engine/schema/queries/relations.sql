--- with pg_class
-- A table's definition is what only making it anew can change. Its signature says which rows fit,
-- and its frame has a line for each column's name. It has the columns that the rules leave.
, shown AS (
    SELECT rel, relkind, relispartition, attnum, attname, quoted, attislocal, attfdwoptions, expression,
        coalesce(new_type, type) AS type, CASE WHEN new_type IS NULL THEN collation_name END AS collation_name,
        attnotnull AND how IS DISTINCT FROM 'null' AS attnotnull, CASE WHEN how IS NULL THEN generated ELSE '' END AS generated
    FROM field LEFT JOIN (SELECT rel, num AS attnum, how, new_type
        FROM json_to_recordset($1::json) AS h(rel oid, num int, how text, new_type text)) AS hidden USING (rel, attnum)
    WHERE how IS DISTINCT FROM 'excluded'
)
SELECT CASE relkind WHEN 'f' THEN 'foreign table' ELSE 'table' END AS kind, 'pg_class'::regclass::oid AS class,
    rel AS id, qualified AS name, relname AS label, space, relowner::regrole::text AS owner,
    CASE relkind WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END AS word, relkind AS detail,
    format('CREATE %sTABLE %s (%s)%s%s',
        CASE WHEN relkind = 'f' THEN 'FOREIGN ' WHEN relkind = 'r' AND relpersistence = 'u' THEN 'UNLOGGED ' END,
        qualified, concat_ws(', ',
            -- A NOT NULL that is both inherited and the child's own cannot be named later.
            (SELECT string_agg(format('CONSTRAINT %I %s', conname, pg_get_constraintdef(k.oid)), ', ') -- since 18
                FROM pg_constraint k JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1] -- since 18
                WHERE conrelid = rel AND contype = 'n' AND conislocal AND NOT attislocal -- since 18
                    AND NOT EXISTS (SELECT FROM json_to_recordset($1::json) AS h(rel oid, num int, how text) -- since 18
                        WHERE h.rel = conrelid AND num = attnum AND how IN ('null', 'excluded')) -- since 18
                    AND NOT relispartition AND @target >= 180000), -- since 18
            columns), ' INHERITS (' || parents || ')', ending) AS make,
    CASE relkind WHEN 'f' THEN concat(columns, ending) ELSE concat(layout, ending) END AS definition,
    signature, written AS columns, names AS frame
FROM relation LEFT JOIN (
    SELECT rel,
        string_agg(concat(quoted, ' ', type,
            (SELECT ' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')'
                FROM pg_options_to_table(attfdwoptions)),
            ' COLLATE ' || collation_name,
            (SELECT format(' CONSTRAINT %I', conname) FROM pg_constraint WHERE conrelid = rel AND contype = 'n' -- since 18
                AND conkey[1] = attnum AND attnotnull AND relispartition AND relkind <> 'f' AND @target >= 180000), -- since 18
            CASE WHEN attnotnull THEN ' NOT NULL' END,
            CASE WHEN generated <> '' THEN format(' GENERATED ALWAYS AS (%s) %s', expression,
                CASE generated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END) END),
            ', ' ORDER BY attnum) FILTER (WHERE attislocal OR relispartition) AS columns,
        string_agg(quoted, ', ' ORDER BY attnum) FILTER (WHERE attislocal OR relispartition) AS layout,
        string_agg(quoted || ' ' || type, ', ' ORDER BY attname) FILTER (WHERE generated <> 'v') AS signature,
        string_agg(quoted, ', ' ORDER BY attnum) FILTER (WHERE generated = '') AS written,
        E'\n' || string_agg(to_json(attname) || E'\n', '') FILTER (WHERE generated <> 'v') AS names
    FROM shown WHERE relkind IN ('r', 'p', 'f') GROUP BY rel) AS fields USING (rel),
    LATERAL (SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) AS parents
        FROM pg_inherits WHERE inhrelid = rel AND NOT relispartition) AS above,
    LATERAL (SELECT concat(
        CASE relkind WHEN 'p' THEN ' PARTITION BY ' || pg_get_partkeydef(rel) END, -- since 10
        (SELECT format(' SERVER %I', srvname) || coalesce((SELECT ' OPTIONS (' ||
                string_agg(format('%I %L', option_name, option_value), ', ') || ')'
                FROM pg_options_to_table(ftoptions)), '')
            FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver WHERE ftrelid = rel)) AS ending) AS rest
WHERE relkind IN ('r', 'p', 'f')

--- with pg_rewrite
SELECT lower(word) AS kind, 'pg_class'::regclass::oid AS class, rel AS id, qualified AS name, relname AS label,
    space, relowner::regrole::text AS owner, word, concat(options, query) AS definition, query AS probe,
    concat(options, (SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = rel AND attnum > 0)) AS frame,
    format('CREATE %s %s%s AS %s%s', word, qualified, options, query,
        CASE relkind WHEN 'm' THEN ' WITH NO DATA' END) AS make,
    CASE relkind WHEN 'v' THEN format('CREATE OR REPLACE VIEW %s%s AS %s', qualified, options, query) END AS change
FROM relation, LATERAL (SELECT CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS word,
    CASE WHEN relkind IN ('v', 'm') THEN rtrim(pg_get_viewdef(rel), ';') END AS query,
    (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
        FROM pg_options_to_table(reloptions) WHERE relkind = 'v') AS options OFFSET 0) AS parts
WHERE relkind IN ('v', 'm')

--- with pg_rewrite
-- Every REFRESH updates the view's row of pg_class, which is what the stamp shows.
SELECT 'contents' AS kind, 'pg_class'::regclass::oid AS class, rel AS id, 'of ' || qualified AS name,
    'REFRESH MATERIALIZED VIEW ' || qualified AS make, (SELECT c.xmin::text FROM pg_class c WHERE c.oid = rel) AS stamp,
    format('REFRESH MATERIALIZED VIEW %s WITH NO DATA', qualified) AS unmake
FROM relation WHERE relkind = 'm' AND relispopulated

--- with sequences
, sequence AS (
    SELECT relation.*, deptype, refobjid, refobjsubid,
        format_type(seqtypid, -1) AS type, -- since 10
        format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', -- since 10
            seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END) AS options -- since 10
        'bigint'::text AS type, CASE WHEN has_sequence_privilege(rel, 'SELECT, USAGE, UPDATE') THEN ( -- before 10
            SELECT format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE 1 %sCYCLE', increment, -- before 10
                minimum_value, maximum_value, start_value, CASE WHEN NOT cycle_option THEN 'NO ' END) -- before 10
            FROM pg_sequence_parameters(rel)) ELSE 'NO CYCLE' END AS options -- before 10
    FROM relation
        JOIN pg_sequence ON seqrelid = rel -- since 10
        LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = rel
            AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i')
    WHERE relkind = 'S'
), used AS (
    SELECT s.*, f.qualified AS table_name, f.quoted, f.identity,
        CASE WHEN @target >= 100000 THEN 'AS ' || s.type || ' ' ELSE '' END || options AS typed
    FROM sequence s LEFT JOIN field f ON f.rel = refobjid AND f.attnum = refobjsubid
)
SELECT 'sequence' AS kind, 'pg_class'::regclass::oid AS class, rel AS id, qualified AS name, relname AS label, space,
    relowner::regrole::text AS owner, 'SEQUENCE' AS word, typed AS definition, 0::oid AS rel, refobjid AS other,
    format('CREATE SEQUENCE %s %s', qualified, typed) AS make,
    format('ALTER SEQUENCE %s %s', qualified, typed) AS change, NULL AS unmake, NULL AS object
FROM used WHERE deptype IS DISTINCT FROM 'i'
UNION ALL
SELECT 'identity', 'pg_class'::regclass, rel, format('of %s.%s', table_name, quoted), relname, space, NULL, NULL,
    identity || ' ' || options, refobjid, 0,
    format('ALTER TABLE %s ALTER %s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)', table_name, quoted,
        generation, qualified, options),
    format('ALTER SEQUENCE %s %s; ALTER TABLE %s ALTER %s SET GENERATED %s', qualified, options, table_name, quoted,
        generation),
    format('ALTER TABLE %s ALTER %s DROP IDENTITY', table_name, quoted), 'SEQUENCE ' || qualified
FROM used, LATERAL (SELECT CASE identity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END AS generation) AS words
WHERE deptype = 'i' AND table_name IS NOT NULL
UNION ALL
SELECT 'column of sequence', 'pg_class'::regclass, rel, qualified, NULL, NULL, NULL, NULL, table_name || '.' || quoted,
    0, refobjid, format('ALTER SEQUENCE %s OWNED BY %s.%s', qualified, table_name, quoted), NULL,
    format('ALTER SEQUENCE %s OWNED BY NONE', qualified), NULL
FROM used WHERE deptype = 'a' AND table_name IS NOT NULL

--- with pg_attribute
-- What ALTER COLUMN sets, wherever it is not the default.
SELECT kind, 'pg_class'::regclass::oid AS class, rel AS id, attnum AS sub, detail,
    format('%sof %s.%s', detail || ' ', qualified, quoted) AS name, definition,
    format('ALTER TABLE %s%s ALTER %s ', only_word, qualified, quoted) || setting AS make,
    format('ALTER TABLE %s%s ALTER %s ', only_word, qualified, quoted) || resetting AS unmake,
    CASE kind WHEN 'generation' THEN format('SELECT %s FROM ONLY %s', expression, qualified) END AS probe
FROM field, LATERAL (
    SELECT 'collation of column' AS kind, NULL AS detail, collation_name AS definition, '' AS only_word,
        format('TYPE %s COLLATE %s', type, collation_name) AS setting, 'TYPE ' || type AS resetting
    WHERE collation_name IS NOT NULL AND relkind IN ('r', 'p') AND attislocal
    -- The stream has NOT NULL only for tables that hold rows.
    UNION ALL SELECT 'not null', NULL, '', '', 'SET NOT NULL', 'DROP NOT NULL'
    WHERE attnotnull AND (relkind = 'p' OR NOT attislocal AND NOT relispartition)
    UNION ALL SELECT 'generation', NULL, expression, '', NULL, NULL WHERE generated = 's'
    UNION ALL SELECT 'statistics target', NULL, statistics::text, 'ONLY ', 'SET STATISTICS ' || statistics,
        'SET STATISTICS -1'
    WHERE statistics IS NOT NULL
    UNION ALL SELECT 'storage', NULL, storage::text, 'ONLY ', 'SET STORAGE ' || words[strpos('pemx', storage::text)],
        (SELECT 'SET STORAGE ' || words[strpos('pemx', typstorage::text)] FROM pg_type t WHERE t.oid = atttypid)
    FROM (SELECT '{PLAIN,EXTERNAL,MAIN,EXTENDED}'::text[] AS words) AS known
    WHERE storage IS NOT NULL AND relkind <> 'v'
    UNION ALL SELECT 'compression', NULL, compression, 'ONLY ',
        'SET COMPRESSION ' || CASE compression WHEN 'l' THEN 'lz4' ELSE 'pglz' END, 'SET COMPRESSION DEFAULT'
    WHERE compression <> ''
    UNION ALL SELECT 'option', option_name, option_value, 'ONLY ', format('SET (%I = %L)', option_name, option_value),
        format('RESET (%I)', option_name)
    FROM pg_options_to_table(attoptions) WHERE relkind <> 'v' AND option_name !~ '^pg_'
) AS facet
WHERE collation_name IS NOT NULL OR attnotnull AND (relkind = 'p' OR NOT attislocal) OR generated = 's'
    OR statistics IS NOT NULL OR storage IS NOT NULL OR compression <> '' OR attoptions IS NOT NULL

--- with pg_attrdef
SELECT CASE generated WHEN 'v' THEN 'virtual column' ELSE 'default' END AS kind,
    'pg_attrdef'::regclass::oid AS class, default_id AS id, rel, attnum AS sub,
    format('%s%s.%s', CASE generated WHEN '' THEN 'of ' END, qualified, quoted) AS name, expression AS definition,
    format('SELECT %s FROM ONLY %s', expression, qualified) AS probe,
    CASE generated WHEN '' THEN format('ALTER TABLE ONLY %s ALTER %s SET DEFAULT %s', qualified, quoted, expression)
        ELSE format('ALTER TABLE %s ADD %s %s%s GENERATED ALWAYS AS (%s) VIRTUAL%s', qualified, quoted, type,
            ' COLLATE ' || collation_name, expression, CASE WHEN attnotnull THEN ' NOT NULL' END) END AS make,
    CASE generated WHEN '' THEN format('ALTER TABLE ONLY %s ALTER %s DROP DEFAULT', qualified, quoted)
        ELSE format('ALTER TABLE %s DROP %s CASCADE', qualified, quoted) END AS unmake
FROM field WHERE expression IS NOT NULL AND (generated = '' OR generated = 'v' AND attislocal)

--- with pg_class
-- What ALTER TABLE sets, wherever it is not the default.
SELECT kind, 'pg_class'::regclass::oid AS class, rel AS id, other, detail,
    format('%sof %s', detail || ' ', qualified) AS name, concat_ws(' ', altered, setting) AS definition, optional,
    format('ALTER TABLE %s %s', coalesce(altered, qualified), setting) AS make,
    format('ALTER TABLE %s %s', coalesce(altered, qualified), resetting) AS unmake
FROM relation, LATERAL (
    SELECT 'row security' AS kind, NULL AS detail, 0::oid AS other, NULL AS altered, false AS optional,
        'ENABLE ROW LEVEL SECURITY' AS setting, 'DISABLE ROW LEVEL SECURITY' AS resetting
    WHERE relrowsecurity
    UNION ALL SELECT 'forced row security', NULL, 0, NULL, false, 'FORCE ROW LEVEL SECURITY',
        'NO FORCE ROW LEVEL SECURITY'
    WHERE relforcerowsecurity
    UNION ALL SELECT 'persistence', NULL, 0, NULL, false, 'SET UNLOGGED', 'SET LOGGED'
    WHERE relpersistence = 'u' AND (relkind = 'r' OR relkind = 'S' AND @target >= 150000)
    UNION ALL SELECT 'type of table', NULL, 0, NULL, false, 'OF ' || reloftype::regtype, 'NOT OF' WHERE reloftype <> 0
    UNION ALL SELECT 'tablespace', NULL, 0, NULL, true, format('SET TABLESPACE %I', spcname),
        'SET TABLESPACE pg_default'
    FROM pg_tablespace s WHERE s.oid = reltablespace
    UNION ALL SELECT 'replica identity', NULL, 0, NULL, false,
        'REPLICA IDENTITY ' || CASE relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END, 'REPLICA IDENTITY DEFAULT'
    WHERE relkind IN ('r', 'p') AND relreplident IN ('f', 'n')
    UNION ALL SELECT 'replica identity', NULL, indexrelid, NULL, false,
        format('REPLICA IDENTITY USING INDEX %I', i.relname), 'REPLICA IDENTITY DEFAULT'
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE relation.relreplident = 'i' AND indrelid = rel AND indisreplident
    UNION ALL SELECT 'clustering', NULL, indexrelid, NULL, false, format('CLUSTER ON %I', i.relname), 'SET WITHOUT CLUSTER'
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = rel AND indisclustered
    UNION ALL SELECT 'option', option_name, 0, NULL, false, format('SET (%I = %L)', option_name, option_value),
        format('RESET (%I)', option_name)
    FROM pg_options_to_table(reloptions) WHERE relkind <> 'v'
    UNION ALL SELECT 'option', 'toast.' || option_name, 0, NULL, false,
        format('SET (toast.%I = %L)', option_name, option_value), format('RESET (toast.%I)', option_name)
    FROM pg_class t, pg_options_to_table(t.reloptions) WHERE t.oid = relation.reltoastrelid
    UNION ALL SELECT 'attachment', NULL, inhparent, inhparent::regclass::text, false,
        format('ATTACH PARTITION %s %s', qualified, bound),
        'DETACH PARTITION ' || qualified
    FROM pg_inherits WHERE relispartition AND inhrelid = rel
    UNION ALL SELECT 'parent', inhparent::regclass::text, inhparent, NULL, false, 'INHERIT ' || inhparent::regclass,
        'NO INHERIT ' || inhparent::regclass
    FROM pg_inherits WHERE NOT relispartition AND inhrelid = rel
) AS facet

--- with pg_class
-- From version 18 on, NOT NULL has a name. pg_dump takes an older source's for the default one.
SELECT 'name of not null' AS kind, 'pg_class'::regclass::oid AS class, rel AS id, attnum AS sub,
    format('%s.%s', qualified, quoted) AS name, given AS definition,
    format('DO %L', format('BEGIN EXECUTE format(%L, %L, (SELECT conname FROM pg_constraint JOIN pg_attribute'
        ' ON attrelid = conrelid AND attnum = conkey[1] WHERE conrelid = %L::regclass AND contype = ''n'''
        ' AND attname = %L), %L); END', 'ALTER TABLE %s RENAME CONSTRAINT %I TO %I', qualified, qualified, attname,
        given)) AS make
FROM field, LATERAL (
    SELECT conname::text AS given FROM pg_constraint -- since 18
    WHERE conrelid = rel AND contype = 'n' AND conkey[1] = attnum AND coninhcount = 0 -- since 18
    SELECT format('%s_%s_not_null', relname, attname) AS given WHERE attislocal -- before 18
) AS named
WHERE @target >= 180000 AND attnotnull AND relkind IN ('r', 'p') AND octet_length(given) < 64
