-- What rests on hidden columns and filtered tables. hidden.h explains the columns.
WITH RECURSIVE hidden AS (
    SELECT h.*, attname::text, atttypid, attnotnull, format(':varattno %s ', num) AS mention
    FROM json_to_recordset($1::json) AS h(rel oid, num int, how text, new_type text, is_new bool)
        LEFT JOIN pg_attribute ON attrelid = rel AND attnum = num
), masked AS (
    SELECT * FROM hidden WHERE how IN ('hash', 'text', 'null')
), filtered(rel, is_new) AS (
    SELECT rel, is_new FROM hidden WHERE how = 'where'
    UNION SELECT inhparent, is_new FROM filtered JOIN pg_inherits ON inhrelid = rel
        JOIN pg_class c ON c.oid = inhparent AND relkind = 'p'
), typed(rel, num, type) AS (
    SELECT rel, num, atttypid FROM masked WHERE how = 'null'
    UNION SELECT rel, num, typbasetype FROM typed JOIN pg_type t ON t.oid = type AND typtype = 'd'
), reading AS (
    -- Which views and functions read what. A whole row has no entry of its own in pg_depend.
    SELECT CASE WHEN r.oid IS NULL THEN classid ELSE 'pg_class'::regclass::oid END AS class,
        coalesce(ev_class, objid) AS id, refclassid, refobjid, refobjsubid, r.oid AS rule
    FROM pg_depend LEFT JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND ev_type = '1'
    WHERE objid >= 16384 AND (r.oid IS NOT NULL OR classid = 'pg_proc'::regclass)
), reader(class, id, rel, num) AS (
    SELECT class, id, rel, num FROM hidden JOIN reading ON refclassid = 'pg_class'::regclass AND refobjid = rel
    WHERE id <> rel AND (how = 'where' OR refobjsubid = num
        OR EXISTS (SELECT FROM pg_rewrite r WHERE r.oid = rule AND strpos(ev_action::text, ':varattno 0 ') > 0))
    UNION SELECT next.class, next.id, rel, num FROM reader JOIN reading next ON refclassid = reader.class AND refobjid = reader.id
), counting(id, rel, num) AS (
    SELECT refobjid, adrelid, adnum::int FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
        JOIN pg_class c ON c.oid = refobjid AND relkind = 'S'
    WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
    UNION SELECT objid, refobjid, refobjsubid FROM pg_depend JOIN pg_class c ON c.oid = objid AND relkind = 'S'
    WHERE classid = 'pg_class'::regclass AND refclassid = classid
), found(class, id, fate, what, name, rel, num, other, is_portable) AS (
    SELECT classid, objid, CASE WHEN how = 'excluded' THEN 'dropped'
            WHEN classid IN ('pg_attrdef'::regclass, 'pg_policy'::regclass, 'pg_class'::regclass) THEN 'lost' ELSE 'doubtful' END,
        ''::text, ''::text, rel, num, rel, false
    FROM hidden JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = rel AND refobjsubid = num AND num > 0
        LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid
    WHERE CASE WHEN c.oid IS NOT NULL THEN relkind = 'S' OR how = 'excluded' AND relkind IN ('i', 'I')
        ELSE how = 'excluded' OR classid <> 'pg_constraint'::regclass END

    UNION ALL SELECT CASE WHEN k.oid IS NULL THEN 'pg_class' ELSE 'pg_constraint' END::regclass, coalesce(k.oid, indexrelid),
        CASE WHEN breaks THEN 'broken' ELSE 'lost' END,
        CASE WHEN indisexclusion THEN 'exclusion constraint' ELSE 'unique index' END, relname::text, rel, num, rel,
        NOT indisexclusion AND indexprs IS NULL AND indpred IS NULL AND indimmediate AND NOT nulls_meet AND relkind = 'i'
    FROM masked JOIN pg_index x ON indrelid = rel JOIN pg_class i ON i.oid = indexrelid
        LEFT JOIN pg_constraint k ON conrelid = rel AND conindid = indexrelid AND contype IN ('p', 'u', 'x'),
        LATERAL (SELECT count(*) > 0 AS is_key, bool_and(opcintype IN ('text'::regtype, 'varchar'::regtype)
                OR opcdefault AND relam IN (403, 405)) AS takes_text
            FROM generate_series(0, indnatts - 1) AS place JOIN pg_opclass o ON o.oid = indclass[place]
            WHERE indkey[place] = num) AS keyed,
        LATERAL (SELECT strpos(concat(indexprs), mention) > 0 AS is_computed,
            coalesce(to_jsonb(x) ->> 'indnullsnotdistinct' = 'true', false) AS nulls_meet) AS facts,
        LATERAL (SELECT indisvalid AND (is_key OR is_computed) AND (indisexclusion OR indisunique
            AND (how = 'text' OR how = 'null' AND (nulls_meet OR indisprimary))) AS breaks) AS judged
    WHERE breaks OR is_computed OR strpos(concat(indpred), mention) > 0 OR new_type IS NOT NULL AND NOT takes_text

    -- A sequence that only hidden columns draw from tells their values.
    UNION ALL SELECT 'pg_class'::regclass, id, 'lost', '', '', rel, num, rel, false FROM counting JOIN hidden USING (rel, num)
    WHERE id NOT IN (SELECT id FROM counting WHERE (rel, num) NOT IN (SELECT rel, num FROM hidden))

    UNION ALL SELECT 'pg_constraint'::regclass, k.oid, 'broken', 'check', conname::text, rel, num, rel, false
    FROM masked JOIN pg_constraint k ON conrelid = rel AND contype = 'c' AND num = ANY (conkey)

    -- Values of citext that are equal may differ in their text, and so in their hashes.
    UNION ALL SELECT 'pg_constraint'::regclass, k.oid, 'broken',
        CASE WHEN own.how = 'hash' AND far.how = 'hash' THEN 'caseless key' ELSE 'foreign key' END, conname::text,
        coalesce(own.rel, far.rel), coalesce(own.num, far.num), CASE WHEN own.rel IS NULL THEN conrelid ELSE confrelid END,
        (SELECT relkind = 'r' FROM pg_class c WHERE c.oid = confrelid)
    FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) AS pair(own_num, far_num)
        LEFT JOIN masked own ON own.rel = conrelid AND own.num = own_num
        LEFT JOIN masked far ON far.rel = confrelid AND far.num = far_num
    WHERE contype = 'f' AND coalesce(own.rel, far.rel) IS NOT NULL AND (own.how = 'hash' AND far.how = 'hash'
            AND NOT EXISTS (SELECT FROM pg_type t WHERE t.oid = far.atttypid AND typname = 'citext')
        OR own.how = 'null' AND coalesce(far.how, 'null') = 'null' AND (confmatchtype = 's' OR cardinality(conkey) = 1)) IS NOT TRUE

    UNION ALL SELECT 'pg_constraint'::regclass, k.oid, 'broken', 'referrer', conname::text, confrelid, 0, conrelid,
        (SELECT relkind = 'r' FROM pg_class c WHERE c.oid = confrelid)
    FROM filtered JOIN pg_constraint k ON contype = 'f' AND confrelid = rel JOIN pg_class c ON c.oid = conrelid AND relkind = 'r'
    WHERE conrelid NOT IN (SELECT rel FROM filtered) AND NOT EXISTS (SELECT FROM masked
        WHERE masked.rel = conrelid AND num = ANY (conkey) AND how = 'null' AND confmatchtype = 's')

    UNION ALL SELECT 'pg_class'::regclass, rel, 'broken', 'partition key', '', rel, num, rel, false -- since 10
    FROM hidden JOIN pg_partitioned_table ON partrelid = rel -- since 10
    WHERE num > 0 AND (num = ANY (partattrs) OR strpos(concat(partexprs), mention) > 0) -- since 10

    UNION ALL SELECT 'pg_inherits'::regclass, own.rel, 'broken', CASE relkind WHEN 'p' THEN 'partition' ELSE 'child' END,
        '', own.rel, own.num, inhparent, false
    FROM hidden own JOIN pg_inherits ON inhrelid = own.rel JOIN pg_class p ON p.oid = inhparent
        JOIN pg_attribute a ON attrelid = inhparent AND a.attname = own.attname
        LEFT JOIN hidden up ON up.rel = inhparent AND up.num = a.attnum
    WHERE up.how IS DISTINCT FROM own.how
        AND (relkind = 'p' OR own.how = 'excluded' OR up.new_type IS DISTINCT FROM own.new_type OR own.how = 'null' AND a.attnotnull)

    UNION ALL SELECT 0, rel, 'broken', 'domain', typname::text, rel, num, rel, false
    FROM typed JOIN pg_type t ON t.oid = type AND typnotnull

    -- A materialized view that the target refreshes hides only what its tables hide.
    UNION ALL SELECT 'pg_class'::regclass, own.rel, 'lost', '', '', own.rel, own.num, own.rel, false
    FROM hidden own JOIN pg_class c ON c.oid = own.rel AND relkind = 'm'
    WHERE NOT EXISTS (SELECT FROM reader JOIN hidden base USING (rel, num)
        WHERE id = own.rel AND base.how = own.how AND base.attname IS NOT DISTINCT FROM own.attname)

    -- A wildcard may take one column of a view and miss the next. So a view's rule answers for the column of its name, or
    -- its filter for filters. Only a rule on a name of the view's own answers for what it shows under other names.
    UNION ALL SELECT 'pg_rewrite'::regclass, id, 'leaking', 'materialized view', '', rel, num, id, true
    FROM reader JOIN hidden base USING (rel, num)
        JOIN pg_class c ON class = 'pg_class'::regclass AND c.oid = id AND relkind = 'm'
    WHERE NOT EXISTS (SELECT FROM hidden own WHERE own.rel = c.oid AND (own.attname IS NOT DISTINCT FROM base.attname
        OR NOT EXISTS (SELECT FROM pg_attribute a WHERE attrelid = c.oid AND a.attname = base.attname)
            AND NOT EXISTS (SELECT FROM reader r JOIN hidden h USING (rel, num)
                WHERE r.id = c.oid AND h.attname IS NOT DISTINCT FROM own.attname)))
)
SELECT class, id, fate, what, name, found.rel, other, attname, coalesce(how, 'where'), is_portable,
    coalesce(is_new, false) OR found.num = 0 AND found.rel IN (SELECT rel FROM filtered WHERE is_new)
FROM found LEFT JOIN hidden USING (rel, num)
WHERE fate IN ('dropped', 'leaking') OR (class, id) NOT IN (SELECT class, id FROM found WHERE fate = 'dropped')
ORDER BY fate, found.rel, id, found.num
