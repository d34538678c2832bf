/* A node's row in bus_push_capture. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/position.h"
#include "internal.h"
#include "model/own_tables.h"

#define SELECT_NODES                                                                               \
    "SELECT format_version, nodeid, slot_name, system_identifier, database, database_oid,"         \
    " segment_size, position_lsn, timeline, restart_lsn, restart_timeline, delay, generation,"     \
    " destination, format, destination_offset, destination_check, effect_lsn, recent_commits,"     \
    " date_trunc('second', updated_at), extract(epoch FROM clock_timestamp() - updated_at)"        \
    " FROM public.bus_push_capture"

static const char insert_sql[] =
    "INSERT INTO public.bus_push_capture (nodeid, slot_name, system_identifier, database,"
    " database_oid, segment_size, format_version, generation)"
    " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";

static const char update_sql[] =
    "UPDATE public.bus_push_capture SET generation = generation + 1,"
    " updated_at = clock_timestamp(), delay = $3, position = $4, position_lsn = $5, timeline = $6,"
    " restart_lsn = $7, restart_timeline = $8, destination = nullif($9, ''),"
    " format = nullif($10, ''), destination_offset = $11, destination_check = $12,"
    " effect_lsn = $13, recent_commits = $14, slot_name = $15"
    " WHERE nodeid = $1 AND generation = $2 RETURNING generation";

#define GET_TEXT(field) snprintf(field, sizeof(field), "%s", PQgetvalue(result, row, column++))

/* The witness ends the column recent_commits, where it needs no change of the table. */
static void
put_witness(struct wc_buf *out, const struct witness *witness)
{
    if (witness->lsn != 0)
        wc_buf_printf(out, " #%" PRIX32 ":%" PRIX64 ":%" PRIX64 ":%" PRIX32, witness->timeline,
                      witness->lsn, witness->end, witness->crc);
}

static void
take_recent_commits(const char *text, struct node *node)
{
    char *at = strstr(text, " #");
    snprintf(node->recent_commits, sizeof node->recent_commits, "%.*s",
             (int)(at ? (size_t)(at - text) : strlen(text)), text);
    node->witness = (struct witness){0};
    if (!at)
        return;
    node->witness.timeline = (uint32_t)strtoul(at + 2, &at, 16);
    node->witness.lsn = strtoull(at + (*at == ':'), &at, 16);
    node->witness.end = strtoull(at + (*at == ':'), &at, 16);
    node->witness.crc = (uint32_t)strtoul(at + (*at == ':'), &at, 16);
}

static enum wc_status
node_from_row(const PGresult *result, int row, struct node *node, struct wc_error *err)
{
    int column = 0;
    int64_t format_version = pg_get_int(result, row, column++);
    node->id = pg_get_int(result, row, column++);
    if (format_version != STATE_FORMAT_VERSION)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " is stored in format version %" PRId64
                       ", and this walcap reads version %d; upgrade walcap",
                       node->id, format_version, STATE_FORMAT_VERSION);
    GET_TEXT(node->slot);
    node->system_id = strtoull(PQgetvalue(result, row, column++), NULL, 10);
    GET_TEXT(node->database);
    node->database_oid = (uint32_t)pg_get_int(result, row, column++);
    node->segment_size = (uint32_t)pg_get_int(result, row, column++);
    node->position = pg_get_lsn(result, row, column++);
    node->timeline = (uint32_t)pg_get_int(result, row, column++);
    node->restart = pg_get_lsn(result, row, column++);
    node->restart_timeline = (uint32_t)pg_get_int(result, row, column++);
    node->delay = strtod(PQgetvalue(result, row, column++), NULL);
    node->generation = pg_get_int(result, row, column++);
    GET_TEXT(node->destination.path);
    GET_TEXT(node->destination.format);
    node->destination.offset = pg_get_int(result, row, column++);
    node->destination.check = (uint32_t)pg_get_int(result, row, column++);
    node->effect = pg_get_lsn(result, row, column++);
    take_recent_commits(PQgetvalue(result, row, column++), node);
    GET_TEXT(node->updated_at);
    node->seconds_since_write = strtod(PQgetvalue(result, row, column), NULL);
    return WC_OK;
}

enum wc_status
state_read_node(struct pg *state, int64_t id, struct node *out, struct wc_error *err)
{
    PGresult *result = NULL;
    enum wc_status status = state_tables_find(state, err);
    if (status == WC_OK)
        status = pg_query(state, SELECT_NODES " WHERE nodeid = $1", PG_PARAMS(number_text(id).text),
                          &result, err);
    if (status == WC_OK)
        status = PQntuples(result) > 0 ? node_from_row(result, 0, out, err) : WC_MISSING;
    PQclear(result);
    if (status == WC_MISSING)
        return wc_fail(err, WC_MISSING,
                       "there is no node %" PRId64 " in database %s; check --node and --state", id,
                       PQdb(state->conn));
    return status;
}

enum wc_status
state_list_nodes(struct pg *state, struct node **nodes, size_t *count, struct wc_error *err)
{
    *nodes = NULL;
    *count = 0;
    enum wc_status status = state_tables_find(state, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;

    PGresult *result = NULL;
    WC_TRY(pg_query(state, SELECT_NODES " ORDER BY nodeid", NULL, &result, err));
    struct node *all = wc_alloc((size_t)PQntuples(result) * sizeof *all);
    for (int row = 0; row < PQntuples(result) && status == WC_OK; row++)
        status = node_from_row(result, row, &all[row], err);
    if (status == WC_OK) {
        *nodes = all;
        *count = (size_t)PQntuples(result);
    } else {
        free(all);
    }
    PQclear(result);
    return status;
}

/* Ends the open transaction according to status, which it passes on. */
static enum wc_status
finish(struct pg *state, enum wc_status status, struct wc_error *err)
{
    if (status == WC_OK)
        return pg_query(state, "COMMIT", NULL, NULL, err);
    struct wc_error ignored;
    if (status != WC_RETRY && pg_query(state, "ROLLBACK", NULL, NULL, &ignored) != WC_OK)
        pg_close(state);
    return status;
}

enum wc_status
state_load(struct pg *state, int64_t id, struct saved *out, struct wc_error *err)
{
    WC_TRY(pg_query(state, "BEGIN ISOLATION LEVEL REPEATABLE READ", NULL, NULL, err));
    enum wc_status status = state_read_node(state, id, &out->node, err);
    if (status == WC_OK)
        status = state_catalog_read(state, id, &out->catalog, err);
    bool is_denied = status != WC_OK && strcmp(state->sqlstate, "42501") == 0;
    status = finish(state, status, err);
    if (is_denied && state->conn)
        WC_TRY(state_check(state, true, err)); /* its error names the missing GRANT */
    return status;
}

static enum wc_status
update_row(struct pg *state, const struct node *node, struct wc_error *err)
{
    char delay[32];
    snprintf(delay, sizeof delay, node->delay > 0 ? "%.1f" : "%.0f", node->delay);
    const struct bound_output *destination = &node->destination;
    struct wc_buf recent = {0};
    wc_buf_puts(&recent, node->recent_commits);
    put_witness(&recent, &node->witness);
    char generation[24];
    enum wc_status status = pg_query_value(
        state, update_sql,
        PG_PARAMS(number_text(node->id).text, number_text(node->generation).text, delay,
                  position_name(node->timeline, node->position, node->segment_size).text,
                  lsn_name(node->position).text, number_text(node->timeline).text,
                  lsn_name(node->restart).text, number_text(node->restart_timeline).text,
                  destination->path, destination->format, number_text(destination->offset).text,
                  number_text(destination->check).text, lsn_name(node->effect).text,
                  wc_buf_text(&recent), node->slot),
        generation, sizeof generation, err);
    wc_buf_free(&recent);
    if (status == WC_MISSING)
        return wc_fail(err, WC_RETRY,
                       "the row of node %" PRId64 " in bus_push_capture was changed or removed",
                       node->id);
    return status;
}

enum wc_status
state_save(struct pg *state, struct node *node, struct wc_bytes changed, struct wc_error *err)
{
    if (changed.len == 0) {
        WC_TRY(update_row(state, node, err));
    } else {
        WC_TRY(pg_query(state, "BEGIN", NULL, NULL, err));
        enum wc_status status = update_row(state, node, err);
        if (status == WC_OK)
            status = state_catalog_write(state, node->id, changed, err);
        WC_TRY(finish(state, status, err));
    }
    node->generation++;
    return WC_OK;
}

enum wc_status
state_has_table(struct pg *state, const char *table, bool *has, struct wc_error *err)
{
    char name[32];
    enum wc_status status = pg_query_value(
        state, "SELECT 1 FROM pg_tables WHERE schemaname = 'public' AND tablename = $1",
        PG_PARAMS(table), name, sizeof name, err);
    *has = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

enum wc_status
state_drop_node(struct pg *state, int64_t id, struct wc_error *err)
{
    bool has_copies;
    WC_TRY(state_has_table(state, COPY_TABLE, &has_copies, err));
    if (has_copies)
        WC_TRY(pg_query(state, "DELETE FROM public.bus_push_copy WHERE nodeid = $1",
                        PG_PARAMS(number_text(id).text), NULL, err));
    return pg_query(state,
                    "WITH entries AS (DELETE FROM public.bus_push_catalog WHERE nodeid = $1)"
                    " DELETE FROM public.bus_push_capture WHERE nodeid = $1",
                    PG_PARAMS(number_text(id).text), NULL, err);
}

static enum wc_status
replace_node(struct pg *state, const struct saved *saved, struct wc_error *err)
{
    const struct node *node = &saved->node;
    char system_id[24];
    snprintf(system_id, sizeof system_id, "%" PRIu64, node->system_id);
    WC_TRY(state_tables_create(state, err));
    WC_TRY(state_drop_node(state, node->id, err));
    WC_TRY(pg_query(
        state, insert_sql,
        PG_PARAMS(number_text(node->id).text, node->slot, system_id, node->database,
                  number_text(node->database_oid).text, number_text(node->segment_size).text,
                  number_text(STATE_FORMAT_VERSION).text, number_text(node->generation).text),
        NULL, err));
    WC_TRY(update_row(state, node, err));
    return state_catalog_write(state, node->id, wc_buf_bytes(&saved->catalog), err);
}

enum wc_status
state_create_node(struct pg *state, const struct saved *saved, struct wc_error *err)
{
    WC_TRY(pg_query(state, "BEGIN", NULL, NULL, err));
    return finish(state, replace_node(state, saved, err), err);
}

enum wc_status
state_save_consistent(struct pg *state, struct node *node, uint64_t lsn, struct wc_error *err)
{
    uint64_t stored;
    WC_TRY(state_read_consistent(state, node->id, &stored, err));
    if (stored == lsn || (lsn == 0 && stored <= node->position))
        return WC_OK;
    struct wc_buf entry = {0};
    field_put(&entry, wc_bytes_of(CONSISTENT_KEY));
    field_put(&entry, wc_bytes_of(lsn_name(lsn).text));
    enum wc_status status = state_save(state, node, wc_buf_bytes(&entry), err);
    wc_buf_free(&entry);
    return status;
}
