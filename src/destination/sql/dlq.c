#include "dlq.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/printable.h"

enum { KEYS_AT_ONCE = 2000 };

struct dlq_table
dlq_of(const struct connection *connection)
{
    return (struct dlq_table){connection->db, connection->config->settings->apply.dlq_table_name};
}

static enum wc_status
refuse_second_dlq(const char *name, int64_t node, struct wc_error *err)
{
    struct wc_buf word = {0};
    shell_word_put(&word, name);
    wc_fail(err, WC_FAILED,
            "node %" PRId64 " has changes in the queue %s, which later ones must not overtake; "
            "empty it with walcap dlq retry or purge, or give --dlq-table-name %s",
            node, name, wc_buf_text(&word));
    wc_buf_free(&word);
    return WC_FAILED;
}

enum wc_status
dlq_of_node(struct db *db, const struct settings *settings, int64_t node, char **name,
            struct wc_error *err)
{
    struct string_list queues = {0};
    const char *chosen = settings->apply.dlq_table_name;
    enum wc_status status = dlq_tables_list(db, &queues, err);
    for (size_t i = 0; i < queues.count && status == WC_OK; i++) {
        bool found = false;
        /* Some engines fold the case of a table's name. */
        bool is_chosen = chosen && (db_dialect(db)->ignores_case ? strcasecmp : strcmp)(
                                       chosen, queues.items[i]) == 0;
        if (!is_chosen)
            status = dlq_table_has_node((struct dlq_table){db, queues.items[i]}, node, &found, err);
        if (found && chosen)
            status = refuse_second_dlq(queues.items[i], node, err);
        else if (found)
            chosen = queues.items[i];
    }
    *name = status == WC_OK && chosen ? wc_strdup(chosen) : NULL;
    string_list_free(&queues);
    return status;
}

enum wc_status
dlq_add(struct connection *connection, struct item item, const char *cause, struct wc_error *err)
{
    enum { TIME, KEY, ROW, ERROR, TYPES, UNIQUE, DIGEST, NEW_DIGEST, TEXTS };
    const struct apply_config *config = connection->config;
    const struct record *record = item.record;
    const struct table_def *def = record->of.table->def;
    struct position_text lsn = lsn_name(item.commit->transaction.lsn);
    struct wc_buf texts[TEXTS] = {0};
    wf_rfc3339_print(clock_pg_micros(), &texts[TIME]);
    entry_put_key(record, &texts[KEY]);
    entry_put_row(record, &texts[ROW]);
    printable_put_line(&texts[ERROR], cause ? cause : "an earlier change of this row is queued");
    entry_put_types(def, connection->mark, &texts[TYPES]);
    wc_buf_put_uint(&texts[UNIQUE], def->key_is_unique);
    wc_buf_put_uint(&texts[DIGEST], digest_of(record_key(record, KEY_BEFORE)));
    wc_buf_put_uint(&texts[NEW_DIGEST], digest_of(record_key(record, record_last_side(record))));

    struct dlq_row row = {
        .queued_at = wc_buf_text(&texts[TIME]),
        .lsn = lsn.text,
        .schema = def->schema,
        .table = def->name,
        .op = entry_op(record),
        .key = wc_buf_text(&texts[KEY]),
        .values = wc_buf_text(&texts[ROW]),
        .error = wc_buf_text(&texts[ERROR]),
        .types = wc_buf_text(&texts[TYPES]),
        .key_is_unique = wc_buf_text(&texts[UNIQUE]),
        .key_digest = wc_buf_text(&texts[DIGEST]),
        .new_key_digest = wc_buf_text(&texts[NEW_DIGEST]),
    };
    enum wc_status status = dlq_table_add(dlq_of(connection), config->node, &row, err);
    if (status == WC_OK) {
        texts[KEY].len = 0;
        record_describe(record, &texts[KEY]);
        log_write(cause ? LOG_WARNING : LOG_DEBUG, "queueing the %s in %s: %s",
                  wc_buf_text(&texts[KEY]), record->of.table->log_name, row.error);
    }
    for (size_t i = 0; i < TEXTS; i++)
        wc_buf_free(&texts[i]);
    return status == WC_OK ? WC_OK : wc_context(err, "cannot queue it");
}

enum wc_status
dlq_queue_row(struct db *db, const struct settings *settings, int64_t node,
              const struct table_def *table, const struct wf_datum *row, const char *cause,
              struct wc_error *err)
{
    const struct apply_config config = {settings, .node = node};
    struct connection connection = {&config, .db = db};
    struct registry registry = {0};
    struct wc_buf record = {0};
    struct change change = {.op = CHANGE_INSERT, .flags = CHANGE_LOOSE, .new_row = row};
    enum wc_status status = entry_put_records(table, change, &registry, &record, err);
    if (status == WC_OK)
        status = dlq_add(&connection,
                         (struct item){(const void *)record.ptr, &(struct commit){.part = NULL}},
                         cause, err);
    wc_buf_free(&record);
    registry_release(&registry);
    return status;
}

struct finding {
    void (*found)(void *context, struct row_name name);
    void *context;
};

static enum wc_status
take_found(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct finding *finding = context;
    uint64_t table = digest_of_name((const char *)row[0].bytes.ptr, (const char *)row[1].bytes.ptr);
    uint64_t key = strtoull((const char *)row[2].bytes.ptr, NULL, 10);
    finding->found(finding->context, (struct row_name){table, key});
    return WC_OK;
}

enum wc_status
dlq_find(struct connection *connection, struct items rows,
         void (*found)(void *context, struct row_name name), void *context, struct wc_error *err)
{
    struct wc_buf keys = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < rows.count && status == WC_OK; i++) {
        const struct record *record = rows.at[i].record;
        for (enum key_side side = KEY_BEFORE;
             record->of.table->def->key_count > 0 && side <= record_last_side(record); side++) {
            wc_buf_putc(&keys, ',');
            wc_buf_put_uint(&keys, digest_of(record_key(record, side)));
        }
        if (keys.len > 0 && (i + 1 == rows.count || (i + 1) % KEYS_AT_ONCE == 0)) {
            status = dlq_table_find_keys(dlq_of(connection), connection->config->node,
                                         wc_buf_text(&keys) + 1, take_found,
                                         &(struct finding){found, context}, err);
            keys.len = 0;
        }
    }
    wc_buf_free(&keys);
    return status;
}
