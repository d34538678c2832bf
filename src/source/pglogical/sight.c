#include "sight.h"

#include <stdlib.h>

#include "base/position.h"
#include "engine/copy/copy.h"
#include "model/selection.h"

/* None of these queries takes a lock on a table, as pg_publication_tables would. */

#define TABLES_SQL                                                                                 \
    " FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'"

#define TYPE_PARTS_SQL                                                                             \
    " FROM (SELECT enumtypid AS type, concat(oid, '.', xmin) AS part FROM pg_enum"                 \
    "  UNION ALL SELECT reltype, concat(attnum, '.', a.xmin, '.', relnatts) FROM pg_class c"       \
    "   JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 WHERE c.oid >= 16384 AND"           \
    "   (relkind = 'c' OR reltype IN (SELECT refobjid FROM pg_depend"                              \
    "    WHERE refclassid = 'pg_type'::regclass AND refobjid >= 16384 AND deptype = 'n'"           \
    "    UNION SELECT typelem FROM pg_type JOIN pg_depend ON refobjid = pg_type.oid"               \
    "    WHERE refclassid = 'pg_type'::regclass AND refobjid >= 16384 AND deptype = 'n'))) parts"

#define TYPES_FINGERPRINT_SQL "(SELECT coalesce(sum(hashtext(part)), 0)" TYPE_PARTS_SQL ")"

static const char FINGERPRINT_SQL[] =
    "WITH tables AS (SELECT oid, xmin" TABLES_SQL "), rows(id, made) AS (TABLE tables"
    " UNION ALL SELECT attrelid, xmin FROM pg_attribute"
    "  WHERE attrelid >= 16384 AND attnum > 0 AND attrelid IN (SELECT oid FROM tables)"
    " UNION ALL SELECT indexrelid, xmin FROM pg_index WHERE indrelid IN (SELECT oid FROM tables)"
    " UNION ALL SELECT inhrelid, xmin FROM pg_inherits WHERE inhrelid IN (SELECT oid FROM tables)"
    " UNION ALL SELECT oid, xmin FROM pg_type WHERE oid >= 16384 AND typnamespace NOT IN"
    "  (SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_')"
    " UNION ALL SELECT oid, xmin FROM pg_namespace WHERE nspname !~ '^pg_'"
    " UNION ALL SELECT oid, xmin FROM pg_publication"
    " UNION ALL SELECT objoid, xmin FROM pg_description WHERE objoid IN"
    "  (SELECT oid FROM pg_publication)"
    " UNION ALL SELECT oid, xmin FROM pg_publication_rel"
    " UNION ALL SELECT oid, xmin FROM %s n)"
    " SELECT concat(sum(hashtext(concat(id, ' ', made))), ' ', types), types"
    " FROM rows, " TYPES_FINGERPRINT_SQL " AS parts(types) GROUP BY types";

enum {
    OID,
    FILENODE,
    COLUMNS,
    LINKS,
    MEMBERSHIP,
    ROW_XID,
    IS_PARTITIONED,
    IS_VIEW,
    IS_LOGGED,
    IS_LISTED,
    IS_INBORN,
    OF_EXTENSION,
    HAS_IDENTITY,
    IDENTITY_REMEDY,
};

/*
 * A table's row of pg_attribute for ctid is never updated, so it tells the command that made the
 * table. up has each table with itself and with those that it is a partition of, and ways has each
 * reason for which it is published. A table that has had another file may have been unlogged. From
 * version 18 a virtual column cannot be published, so a whole row with one is no identity.
 */
static const char FACTS_SQL[] =
    "WITH RECURSIVE pub AS (SELECT oid, xmin, puballtables FROM pg_publication"
    "  WHERE pubname::text = $1),"
    " birth AS (SELECT attrelid AS id, xmin, cmin FROM pg_attribute"
    "  WHERE attnum = -1 AND attrelid IN (SELECT oid" TABLES_SQL ")),"
    " up(id, above, path, born, is_inborn) AS (SELECT id, id, '', xmin, true FROM birth"
    "  UNION ALL SELECT id, inhparent, concat(path, ' ', i.xmin), born, is_inborn AND"
    "   CASE WHEN above <> id THEN age(i.xmin) > age(born) ELSE EXISTS (SELECT FROM pg_attribute a"
    "    JOIN pg_attribute b ON b.attrelid = id AND b.attnum = -1 AND a.xmin = b.xmin"
    "    AND a.cmin = b.cmin WHERE a.attrelid = id AND a.attnum > 0 AND NOT a.attislocal) END"
    "  FROM up JOIN pg_inherits i ON inhrelid = above"
    "  JOIN pg_class p ON p.oid = inhparent AND p.relkind = 'p'),"
    " ways AS (SELECT id, concat(r.oid, path) AS stamp, id = above AS is_listed,"
    "   id <> above AND is_inborn AND age(r.xmin) > age(born) AS is_inborn"
    "  FROM up JOIN pg_publication_rel r ON prrelid = above JOIN pub ON pub.oid = prpubid"
    "  UNION ALL SELECT id, concat(n.oid, '.', d.xmin, path), false, is_inborn AND age(n.xmin) >"
    "   age(born) AND CASE above WHEN id THEN EXISTS (SELECT FROM pg_attribute b WHERE attrelid ="
    "   id AND attnum = -1 AND b.xmin = d.xmin AND b.cmin = d.cmin) ELSE age(d.xmin) > age(born) "
    "END"
    "  FROM up JOIN pg_depend d ON classid = 'pg_class'::regclass AND objid = above"
    "  JOIN %s n ON refclassid = 'pg_namespace'::regclass AND refobjid = pnnspid"
    "  JOIN pub ON pub.oid = pnpubid),"
    " way AS (SELECT id, coalesce(min(stamp) FILTER (WHERE is_listed), string_agg(stamp, ' '"
    "  ORDER BY stamp)) AS stamp, bool_or(is_listed) AS is_listed, bool_or(is_inborn) AS is_inborn"
    "  FROM ways GROUP BY id),"
    " link AS (SELECT id, max(path COLLATE \"C\") AS path FROM up GROUP BY id)"
    " SELECT c.oid, relfilenode, (SELECT sum(hashtext(concat(attnum, ' ', xmin)))"
    "  FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0), path,"
    /* Beside FOR ALL TABLES, a row of pg_publication_rel is an exception. */
    " CASE WHEN relpersistence = 'p' AND relkind <> 'm' AND puballtables = (stamp IS NULL)"
    "  THEN concat(pub.xmin, ' ', stamp) END,"
    " c.xmin, relkind = 'p', relkind = 'm', relpersistence = 'p' AND relkind <> 'm', is_listed,"
    " relfilenode IN (0, c.oid) AND (puballtables OR is_inborn),"
    " EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid"
    "  AND deptype = 'e'),"
    " CASE relreplident WHEN 'f' THEN NOT has_virtual ELSE EXISTS (SELECT FROM pg_index WHERE"
    "  indrelid = c.oid AND indisvalid AND indimmediate AND CASE relreplident WHEN 'd' THEN"
    "  indisprimary WHEN 'i' THEN indisreplident END) END,"
    " format('ALTER TABLE %%I.%%I REPLICA IDENTITY ', nspname, relname) || coalesce((SELECT CASE"
    "  WHEN indisprimary THEN 'DEFAULT' ELSE format('USING INDEX %%I', x.relname) END"
    "  FROM pg_index JOIN pg_class x ON x.oid = indexrelid WHERE indrelid = c.oid AND indisunique"
    "  AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS"
    "   (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND NOT"
    "   attnotnull) ORDER BY indisprimary DESC, indnatts, indexrelid LIMIT 1),"
    "  CASE WHEN NOT has_virtual THEN 'FULL' END)"
    " FROM link JOIN pg_class c ON c.oid = link.id JOIN pg_namespace s ON s.oid = relnamespace"
    " LEFT JOIN way USING (id) LEFT JOIN pub ON true,"
    " LATERAL (SELECT %s) AS columns(has_virtual) ORDER BY 1";

static const char *
published_schemas_sql(const struct pg *source)
{
    return PQserverVersion(source->conn) >= 150000
               ? "pg_publication_namespace"
               : "(SELECT oid, xmin, oid AS pnpubid, oid AS pnnspid FROM pg_publication LIMIT 0)";
}

void
stamps_assign(struct stamps *to, const struct stamps *from)
{
    to->file = from->file;
    text_replace(&to->columns, from->columns);
    text_replace(&to->links, from->links);
    text_replace(&to->membership, from->membership);
    text_replace(&to->types, from->types);
}

void
stamps_release(struct stamps *stamps)
{
    free(stamps->columns);
    free(stamps->links);
    free(stamps->membership);
    free(stamps->types);
}

static void
forget_tables(struct sight *sight)
{
    for (struct sighting *table = sight->tables; table < sight->tables + sight->count; table++) {
        layout_free(table->whole);
        layout_free(table->layout);
        table_def_free(table->def);
        stamps_release(&table->stamps);
        free(table->identity_remedy);
    }
    free(sight->tables);
    sight->tables = NULL;
    sight->count = 0;
    lookup_release(&sight->type_parts, true);
    publication_release(&sight->publication);
}

void
sight_release(struct sight *sight)
{
    forget_tables(sight);
    snapshot_release(&sight->snapshot);
    wc_buf_free(&sight->snapshot_text);
}

static int
compare_oid(const void *oid, const void *table)
{
    uint32_t left = *(const uint32_t *)oid, right = ((const struct sighting *)table)->layout->oid;
    return (left > right) - (left < right);
}

const struct sighting *
sight_find(const struct sight *sight, uint32_t oid)
{
    if (sight->count == 0)
        return NULL;
    return bsearch(&oid, sight->tables, sight->count, sizeof *sight->tables, compare_oid);
}

static enum wc_status
read_type_parts(struct sight *sight, struct pg *source, struct wc_error *err)
{
    PGresult *rows = NULL;
    WC_TRY(pg_query(source,
                    "SELECT type, string_agg(concat(' ', type, ':', part, ' '), '' ORDER BY "
                    "part)" TYPE_PARTS_SQL " GROUP BY 1",
                    NULL, &rows, err));
    for (int row = 0; row < PQntuples(rows); row++)
        *lookup_at(&sight->type_parts, PQgetvalue(rows, row, 0)) =
            wc_strdup(PQgetvalue(rows, row, 1));
    PQclear(rows);
    return WC_OK;
}

static char *
stamp_of_types(const struct sight *sight, const struct table_def *def)
{
    struct wc_buf stamp = {0};
    for (size_t i = 0; i < def->type_count; i++) {
        const char *parts = lookup_get(&sight->type_parts, number_text(def->types[i].oid).text);
        wc_buf_puts(&stamp, parts ? parts : "");
    }
    return wc_buf_text(&stamp);
}

/* A column that joins or leaves the publication counts as the table doing so. */
static char *
stamp_of_membership(const char *reasons, const struct layout *layout)
{
    struct wc_buf stamp = {0};
    wc_buf_puts(&stamp, reasons);
    for (size_t i = 0; *reasons && i < layout->count; i++)
        if (layout->columns[i].flags & COLUMN_UNPUBLISHED)
            wc_buf_printf(&stamp, " -%u", layout->columns[i].number);
    return wc_buf_text(&stamp);
}

struct reading {
    struct sight *sight;
    struct table_builder *builder;
    bool views_are_tables;
    PGresult *facts;
    bool is_standby;
};

/* The layouts and the facts are of the same tables, in the same order. */
static enum wc_status
add_table(void *context, struct layout *layout, struct wc_error *err)
{
    (void)err;
    const struct reading *reading = context;
    struct sight *sight = reading->sight;
    const PGresult *facts = reading->facts;
    int row = (int)sight->count;
    struct sighting *table = &sight->tables[sight->count++];
    *table = (struct sighting){
        .whole = layout_copy(layout),
        .layout = layout,
        .stamps = {(uint32_t)pg_get_int(facts, row, FILENODE),
                   wc_strdup(PQgetvalue(facts, row, COLUMNS)),
                   wc_strdup(PQgetvalue(facts, row, LINKS)),
                   stamp_of_membership(PQgetvalue(facts, row, MEMBERSHIP), layout), NULL},
        .row_xid = (uint32_t)pg_get_int(facts, row, ROW_XID),
        .is_partitioned = pg_get_bool(facts, row, IS_PARTITIONED),
        .is_view = pg_get_bool(facts, row, IS_VIEW),
        .is_logged = pg_get_bool(facts, row, IS_LOGGED),
        .is_published = !PQgetisnull(facts, row, MEMBERSHIP),
        .is_listed = pg_get_bool(facts, row, IS_LISTED),
        .is_inborn = pg_get_bool(facts, row, IS_INBORN),
        .has_identity = pg_get_bool(facts, row, HAS_IDENTITY),
    };
    if (!table->has_identity && !PQgetisnull(facts, row, IDENTITY_REMEDY))
        table->identity_remedy = wc_strdup(PQgetvalue(facts, row, IDENTITY_REMEDY));
    layout_as_published(layout);
    table->def = table_builder_define(reading->builder, layout);
    table->stamps.types = stamp_of_types(sight, table->def);

    bool is_users = !pg_get_bool(facts, row, OF_EXTENSION) &&
                    !table_builder_is_repacks(reading->builder, table->def);
    table->is_captured = is_users && table_builder_captures(reading->builder, table->def);
    bool is_kept = is_users && sight->publication.keeps &&
                   selection_takes(sight->publication.keeps, table->def);
    table->is_wanted = is_kept && table->is_logged && !table->is_partitioned;
    /* Every REFRESH updates the view's row of pg_class, also one with CONCURRENTLY. */
    if (is_kept && table->is_view && reading->views_are_tables)
        text_replace(&table->stamps.membership, PQgetvalue(facts, row, ROW_XID));
    /* A standby cannot read an unlogged table. */
    if (is_kept && !table->is_partitioned && !table->is_view && !table->is_published &&
        (table->is_logged || !reading->is_standby))
        text_replace(&table->stamps.membership, LEVELLED);
    return WC_OK;
}

static enum wc_status
read_tables(struct sight *sight, struct publisher *publisher, struct table_builder *builder,
            struct wc_error *err)
{
    struct pg *source = &publisher->source;
    struct reading reading = {sight, builder, publisher->views_are_tables, NULL,
                              publisher->server.standby};
    forget_tables(sight);
    WC_TRY(publisher_read_publication(publisher, &sight->publication, err));
    WC_TRY(table_builder_read_catalog(builder, err));
    /* The catalog was read in the database's own encoding. */
    WC_TRY(pg_query(source, "SET LOCAL client_encoding = 'UTF8'", NULL, NULL, err));
    WC_TRY(read_type_parts(sight, source, err));
    char *sql = wc_format(FACTS_SQL, published_schemas_sql(source),
                          PQserverVersion(source->conn) < 180000
                              ? "false"
                              : "EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid"
                                " AND attgenerated = 'v' AND NOT attisdropped)");
    enum wc_status status =
        pg_query(source, sql, PG_PARAMS(publisher->publication), &reading.facts, err);
    free(sql);
    WC_TRY(status);
    sight->tables = wc_alloc(((size_t)PQntuples(reading.facts) + 1) * sizeof *sight->tables);
    status = layouts_read(source, publisher->publication, "SELECT oid" TABLES_SQL, add_table,
                          &reading, err);
    PQclear(reading.facts);
    return status;
}

static enum wc_status
begin(struct sight *sight, struct publisher *publisher, const char *exported, struct wc_error *err)
{
    char unused[SNAPSHOT_NAME_SIZE];
    bool usable;
    if (exported)
        return pg_enter_snapshot(&publisher->source, exported, err);
    snapshot_release(&sight->snapshot);
    sight->snapshot = (struct snapshot){0};
    WC_TRY(pg_try_snapshot(&publisher->source, &publisher->server, &sight->snapshot, unused,
                           &sight->snapshot_text, &usable, err));
    /* Of a standby in motion, it is only known to see what was replayed before. */
    sight->snapshot.has_visibility &= usable;
    return WC_OK;
}

enum wc_status
sight_take(struct sight *sight, struct publisher *publisher, struct table_builder *builder,
           const char *exported, bool *has_news, struct wc_error *err)
{
    struct pg *source = &publisher->source;
    PGresult *row = NULL;
    WC_TRY(begin(sight, publisher, exported, err));
    char *sql = wc_format(FINGERPRINT_SQL, published_schemas_sql(source));
    enum wc_status status = pg_query(source, sql, NULL, &row, err);
    free(sql);
    WC_TRY(status);
    *has_news = strcmp(sight->fingerprint, PQgetvalue(row, 0, 0)) != 0;
    snprintf(sight->fingerprint, sizeof sight->fingerprint, "%s", PQgetvalue(row, 0, 0));
    snprintf(sight->types_fingerprint, sizeof sight->types_fingerprint, "%s",
             PQgetvalue(row, 0, 1));
    PQclear(row);
    if (*has_news)
        WC_TRY(read_tables(sight, publisher, builder, err));
    return pg_query(source, "COMMIT", NULL, NULL, err);
}

enum wc_status
sight_has_present_types(const struct sight *sight, struct publisher *publisher, bool *has,
                        uint64_t *lsn, struct wc_error *err)
{
    char present[sizeof sight->types_fingerprint];
    struct pg *source = &publisher->source;
    WC_TRY(server_select_lsn(source, server_present_sql(&publisher->server), lsn, err));
    WC_TRY(pg_query_value(source, "SELECT " TYPES_FINGERPRINT_SQL, NULL, present, sizeof present,
                          err));
    *has = strcmp(present, sight->types_fingerprint) == 0;
    return WC_OK;
}

static bool
has_type(const struct table_def *def, uint32_t oid)
{
    for (size_t i = 0; i < def->type_count; i++)
        if (def->types[i].oid == oid)
            return true;
    return false;
}

bool
sight_has_changed_values(const struct sight *sight, const struct sighting *table, const char *types)
{
    if (strcmp(types, table->stamps.types) == 0)
        return false;
    /* Each word has a space on either side. */
    for (size_t len; *types; types += len) {
        uint32_t type = (uint32_t)strtoul(types, NULL, 10);
        const char *parts = lookup_get(&sight->type_parts, number_text(type).text);
        len = WC_MIN(strcspn(types + 1, " ") + 2, strlen(types));
        if (has_type(table->def, type) && !(parts && memmem(parts, strlen(parts), types, len)))
            return true;
    }
    return false;
}
