-- What other engines may be able to express, in parts. Column lists are JSON arrays of names.
, hidden AS (
    SELECT * FROM json_to_recordset($1::json) AS h(rel oid, num int, how text)
), part AS (
    SELECT 'index' AS kind, 'pg_class'::regclass::oid AS class, indexrelid AS id, rel, i.relname::text AS label,
        (SELECT json_agg(attname ORDER BY place)::text FROM unnest(indkey::int2[]) WITH ORDINALITY AS k(number, place)
            JOIN pg_attribute ON attrelid = rel AND attnum = number WHERE place <= key_count) AS columns,
        (SELECT string_agg(CASE flags & 1 WHEN 1 THEN 'D' ELSE 'A' END, '') FROM unnest(indoption::int2[]) AS flags) AS detail,
        indisunique AS is_unique, 0::oid AS other, NULL AS other_columns,
        CASE WHEN indisexclusion THEN 'it is an exclusion constraint' WHEN indexprs IS NOT NULL THEN 'it is on an expression'
            WHEN indpred IS NOT NULL THEN 'it is partial' WHEN NOT indimmediate THEN 'it is deferrable'
            WHEN to_jsonb(x) ->> 'indnullsnotdistinct' = 'true' THEN 'it takes NULLs for equal'
            WHEN i.relam NOT IN (403, 405) THEN 'it is no B-tree' END AS left_out, x.xmin::text AS born
    FROM relation JOIN pg_index x ON indrelid = rel JOIN pg_class i ON i.oid = indexrelid,
        LATERAL (SELECT coalesce((to_jsonb(x) ->> 'indnkeyatts')::int, indnatts) AS key_count) AS width
    WHERE relation.relkind IN ('r', 'm') AND indisvalid AND NOT (indisprimary AND indimmediate)
    UNION ALL
    -- Some engines have one set of names for the keys of all tables.
    SELECT 'foreign key', 'pg_constraint'::regclass, k.oid, rel,
        CASE WHEN count(*) OVER (PARTITION BY conname) > 1 THEN left(conname, 54) || '_' || left(md5(qualified), 8) ELSE conname END,
        (SELECT json_agg(attname ORDER BY array_position(conkey, attnum))::text FROM pg_attribute WHERE attrelid = rel AND attnum = ANY (conkey)),
        concat(confdeltype, confupdtype, CASE WHEN condeferred THEN 'D' END), false, confrelid,
        (SELECT json_agg(attname ORDER BY array_position(confkey, attnum))::text FROM pg_attribute
            WHERE attrelid = confrelid AND attnum = ANY (confkey)),
        CASE WHEN p.relkind = 'p' THEN 'it refers to a partitioned table'
            WHEN to_jsonb(k) ->> 'conenforced' = 'false' THEN 'it is not enforced'
            WHEN to_jsonb(k) ->> 'confdelsetcols' IS NOT NULL THEN 'it sets only some of its columns' END, k.xmin::text
    FROM relation JOIN pg_constraint k ON conrelid = rel JOIN pg_class p ON p.oid = confrelid
    WHERE contype = 'f' AND relation.relkind = 'r'
        AND NOT EXISTS (SELECT FROM pg_constraint u WHERE u.oid = k.conparentid AND u.conrelid = k.conrelid) -- since 11
    UNION ALL
    SELECT CASE WHEN identity <> '' OR expression ~ '^nextval\(''([^'']|'''')*''::regclass\)$' THEN 'identity' ELSE 'default' END,
        'pg_class'::regclass, rel, rel, attname, json_build_array(attname)::text, expression, false, attnum::int::oid, NULL,
        CASE WHEN generated <> '' THEN 'the column is generated' END, NULL
    FROM field WHERE relkind = 'r' AND (expression IS NOT NULL OR identity <> '')
        AND (rel, attnum) NOT IN (SELECT rel, num FROM hidden)
    UNION ALL
    SELECT 'parent', 'pg_class'::regclass, rel, rel, relname, (SELECT json_agg(attname ORDER BY attnum)::text FROM field f
            WHERE f.rel = relation.rel AND generated <> 'v'
                AND (f.rel, attnum) NOT IN (SELECT rel, num FROM hidden WHERE how = 'excluded')), relkind::text, false, 0, NULL, NULL, NULL
    FROM relation WHERE relkind IN ('r', 'p') AND rel IN (SELECT inhparent FROM pg_inherits)
)
SELECT kind, class, id, rel, label, columns, detail, is_unique, other, other_columns, left_out, born FROM part ORDER BY rel, id, other
