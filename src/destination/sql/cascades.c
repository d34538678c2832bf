/*
 * Where foreign keys cannot be turned off, the target's cascades must do only what the source's
 * did. The server's statistics count the rows that a statement's cascades changed in each table,
 * and the rest of the source's transaction must bring a change for each. Partitions count as one.
 */
#include <stdlib.h>

#include "connection.h"
#include "postgres/pg.h"
#include "sql/ddl/schema.h"

struct tally {
    uint32_t root;
    int64_t deleted;
    int64_t updated;
};

/* The table's root and, if it sets off cascades, the tables they can reach, with their roots. */
static const char REACH_SQL[] =
    "WITH RECURSIVE tree(id, root) AS (SELECT oid, oid FROM pg_class c WHERE relkind = 'p'"
    "  AND NOT (to_jsonb(c) ->> 'relispartition')::bool"
    "  UNION ALL SELECT inhrelid, root FROM tree JOIN pg_inherits ON inhparent = id),"
    " acting AS (SELECT coalesce(a.root, conrelid) AS child, coalesce(b.root, confrelid) AS parent"
    "  FROM pg_constraint LEFT JOIN tree a ON a.id = conrelid LEFT JOIN tree b ON b.id = confrelid"
    "  WHERE contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))),"
    " own(root) AS (SELECT coalesce((SELECT root FROM tree WHERE id = $1::oid), $1::oid)),"
    " reached(root) AS (SELECT child FROM acting JOIN own ON parent = root"
    "  UNION SELECT child FROM acting JOIN reached ON parent = root)"
    " SELECT (SELECT root FROM own), string_agg(format('(%s, %s)', coalesce(id, root), root), ','),"
    " current_setting('track_counts')::bool FROM reached LEFT JOIN tree USING (root)";

/* A row that moves to another partition is counted as a delete and an insert. */
#define TALLY_SQL                                                                                  \
    "SELECT root, sum(pg_stat_get_xact_tuples_deleted(id) - moved),"                               \
    " sum(pg_stat_get_xact_tuples_updated(id) + moved) FROM (VALUES %s) AS v(id, root),"           \
    " pg_stat_get_xact_tuples_inserted(id) AS moved GROUP BY 1"

bool
cascades_are_checked(const struct connection *connection)
{
    /* Other sources may bring a cascade's changes apart from their cause, or not at all. */
    return connection->style == FOLD_NOTHING && db_dialect(connection->db)->counts_writes &&
           connection->config->settings->source_traits.brings_cascades;
}

static enum wc_status
take_reach(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct bound *bound = context;
    bound->root = (uint32_t)strtoul(field_text(&row[0]), NULL, 10);
    if (row[1].form == WF_NULL)
        return WC_OK;
    if (*field_text(&row[2]) != 't')
        return wc_fail(err, WC_FAILED,
                       "the target's foreign keys cascade, and walcap cannot see what they do; "
                       "turn track_counts on there");
    bound->tally_sql = wc_format(TALLY_SQL, field_text(&row[1]));
    return WC_OK;
}

enum wc_status
cascades_bind(struct connection *connection, struct bound *bound, struct wc_error *err)
{
    if (!cascades_are_checked(connection))
        return WC_OK;
    char *oid = wc_format("%u", binding_target(bound->binding)->oid);
    enum wc_status status =
        db_query(connection->db, REACH_SQL, PG_PARAMS(oid), take_reach, bound, err);
    free(oid);
    return status;
}

static struct tally *
tallies_in(const struct wc_buf *buf, size_t *count)
{
    *count = buf->len / sizeof(struct tally);
    return (struct tally *)(void *)buf->ptr;
}

/* Finds a table's tally, and adds it if it is missing. */
static struct tally *
tally_of(struct wc_buf *buf, uint32_t root)
{
    size_t count;
    struct tally *tallies = tallies_in(buf, &count);
    for (size_t i = 0; i < count; i++)
        if (tallies[i].root == root)
            return &tallies[i];
    wc_buf_put(buf, &(struct tally){.root = root}, sizeof(struct tally));
    tallies = tallies_in(buf, &count);
    return &tallies[count - 1];
}

struct difference {
    struct wc_buf tallies;
    int sign;
};

static enum wc_status
take_tally(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct difference *difference = context;
    struct tally *tally =
        tally_of(&difference->tallies, (uint32_t)strtoul(field_text(&row[0]), NULL, 10));
    tally->deleted += difference->sign * strtoll(field_text(&row[1]), NULL, 10);
    tally->updated += difference->sign * strtoll(field_text(&row[2]), NULL, 10);
    return WC_OK;
}

/* tallies has all that a statement changed, including the rows that it matched itself. */
static void
note_cascaded(struct connection *connection, const struct bound *bound, enum write_op op,
              size_t matched, struct wc_buf *tallies)
{
    struct tally *own = tally_of(tallies, bound->root);
    *(op == WRITE_DELETE ? &own->deleted : &own->updated) -= (int64_t)matched;
    size_t count;
    const struct tally *changed = tallies_in(tallies, &count);
    for (size_t i = 0; i < count; i++) {
        struct tally *open = tally_of(&connection->cascaded, changed[i].root);
        open->deleted += WC_MAX(changed[i].deleted, 0);
        open->updated += WC_MAX(changed[i].updated, 0);
    }
}

enum wc_status
cascades_write(struct connection *connection, const struct bound *bound, enum write_op op,
               const struct row_change *changes, size_t count, size_t *matched, size_t *gone,
               struct wc_error *err)
{
    struct db *db = connection->db;
    *gone = 0;
    if (!bound->root || (op != WRITE_UPDATE && op != WRITE_DELETE))
        return binding_write(bound->binding, db, op, changes, count, matched, err);

    /* A change of a row that this transaction has not written cannot answer for a cascade. */
    size_t written = 0;
    if (tally_of(&connection->cascaded, bound->root)->updated > 0)
        WC_TRY(binding_count_written(bound->binding, db, changes, count, &written, err));

    struct difference difference = {.sign = -1};
    enum wc_status status = WC_OK;
    if (bound->tally_sql)
        status = db_query(db, bound->tally_sql, NULL, take_tally, &difference, err);
    if (status == WC_OK)
        status = binding_write(bound->binding, db, op, changes, count, matched, err);
    difference.sign = 1;
    if (status == WC_OK && bound->tally_sql)
        status = db_query(db, bound->tally_sql, NULL, take_tally, &difference, err);
    if (status == WC_OK) {
        struct tally *open = tally_of(&connection->cascaded, bound->root);
        if (op == WRITE_DELETE && *matched < count)
            *gone = WC_MIN(count - *matched, (size_t)open->deleted);
        open->deleted -= (int64_t)*gone;
        /* A delete counts too, as the source may have deleted a row before a cascade reached it. */
        open->updated = WC_MAX(open->updated - (int64_t)(written + *gone), 0);
        note_cascaded(connection, bound, op, *matched, &difference.tallies);
    }
    wc_buf_free(&difference.tallies);
    return status;
}

enum wc_status
cascades_check(struct connection *connection, struct wc_error *err)
{
    size_t count;
    const struct tally *open = tallies_in(&connection->cascaded, &count);
    struct wc_buf roots = {0};
    for (size_t i = 0; i < count; i++)
        if (open[i].deleted > 0 || open[i].updated > 0)
            wc_buf_printf(&roots, "%s%u", roots.len > 0 ? "," : "", open[i].root);
    enum wc_status status =
        roots.len > 0 ? schema_refuse_cascades(connection->db, wc_buf_text(&roots), err) : WC_OK;
    wc_buf_free(&roots);
    return status;
}

enum wc_status
cascades_check_queued(struct connection *connection, struct wc_error *err)
{
    size_t count;
    struct tally *open = tallies_in(&connection->cascaded, &count);
    bool has_deleted = false;
    for (size_t i = 0; i < count; i++) {
        const struct tally *saved = tally_of(&connection->cascaded_at_save, open[i].root);
        has_deleted |= open[i].deleted > saved->deleted;
        open[i].updated = WC_MIN(open[i].updated, saved->updated);
    }
    enum wc_status status = has_deleted ? cascades_check(connection, err) : WC_OK;
    if (status == WC_FAILED)
        status = err->status = WC_REJECTED;
    return status;
}
