/* The note has a line for each of the last two versions: an lsn, a space, and the keys as JSON. */
#include "key_history.h"

#include <inttypes.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <stdlib.h>

#include "base/signals.h"
#include "postgres/pg.h"
#include "reader.h"
#include "sql/mysql/connect.h"

static enum wc_status
read_table(struct upstream *upstream, const char *name, struct foreign_keys *out,
           struct wc_error *err)
{
    struct wc_buf sql = {0};
    struct string_list shown = {0};
    struct key_edits edits = {0};
    wc_buf_puts(&sql, "SHOW CREATE TABLE ");
    dialect_put_name(db_dialect(upstream->db), name, &sql);
    enum wc_status status = upstream_list(upstream->db, wc_buf_text(&sql), NULL, 2, &shown, err);
    unsigned code = status == WC_OK ? 0 : mysql_errno(db_mysql(upstream->db));
    if (code == ER_NO_SUCH_TABLE || (code == ER_TABLEACCESS_DENIED_ERROR &&
                                     !upstream_captures(upstream, upstream->database, name)))
        status = WC_OK;
    if (shown.count == 2)
        key_edits_read(&(struct statement){.lexer = lexer_start(wc_bytes_of(shown.items[1]), 0),
                                           .database = upstream->database,
                                           .vendor = upstream->vendor},
                       upstream->database, &edits);
    for (size_t i = 0; i < edits.count; i++)
        if (edits.at[i].kind == EDIT_ADD_KEY)
            foreign_keys_add(out, &edits.at[i].key);
    key_edits_free(&edits);
    string_list_free(&shown);
    wc_buf_free(&sql);
    return status;
}

/* MariaDB's information_schema hides constraints from a user who may only SELECT. */
enum wc_status
key_history_present(struct upstream *upstream, struct foreign_keys *out, struct wc_error *err)
{
    struct string_list names = {0};
    enum wc_status status =
        upstream_list(upstream->db,
                      "SELECT table_name FROM information_schema.tables WHERE table_schema = $1 "
                      "AND engine = 'InnoDB' ORDER BY CAST(table_name AS BINARY)",
                      PG_PARAMS(upstream->database), 1, &names, err);
    for (size_t i = 0; i < names.count && status == WC_OK; i++)
        status = read_table(upstream, names.items[i], out, err);
    string_list_free(&names);
    return status;
}

void
key_history_put(const struct foreign_keys *keys, const struct gtid_set *after, struct wc_buf *out)
{
    wc_buf_printf(out, "%" PRIu64 " ", gtid_set_size(after));
    foreign_keys_put(keys, out);
    wc_buf_putc(out, '\n');
}

/* The catalog is in no snapshot, so it must be the same before and after the position is read. */
static enum wc_status
read_catalog(struct upstream *upstream, struct foreign_keys *out, struct gtid_set *executed,
             struct wc_error *err)
{
    struct wc_buf texts[2] = {0};
    enum wc_status status = WC_OK;
    for (size_t look = 0; status == WC_OK; look++) {
        foreign_keys_free(out);
        status = key_history_present(upstream, out, err);
        texts[look % 2].len = 0;
        foreign_keys_put(out, &texts[look % 2]);
        if (status != WC_OK || wc_bytes_equal(wc_buf_bytes(&texts[0]), wc_buf_bytes(&texts[1])))
            break;
        status = upstream_executed(upstream, executed, err);
    }
    wc_buf_free(&texts[0]);
    wc_buf_free(&texts[1]);
    return status;
}

/* *begins says whether the statement only opens a transaction. */
static enum wc_status
scan_statement(struct reader *reader, const struct event *event, uint64_t lsn, bool *begins,
               struct wc_error *err)
{
    struct key_edits *ahead = &reader->cascades.history.ahead;
    struct statement statement;
    size_t first = ahead->count;
    WC_TRY(statements_open(reader, event, &statement, err));
    *begins = lexer_sees(&statement.lexer, "BEGIN");
    key_edits_read(&statement, reader->upstream.database, ahead);
    for (size_t i = first; i < ahead->count; i++)
        ahead->at[i].lsn = lsn;
    return WC_OK;
}

static enum wc_status
scan_events(struct reader *reader, struct dump *dump, struct gtid_set *read,
            const struct gtid_set *goal, struct wc_error *err)
{
    struct group_start start = {0};
    for (bool is_last = false;;) {
        struct event event;
        bool goes_on = false;
        if (signals_stop_requested())
            return wc_fail(err, WC_RETRY, "the run was stopped");
        WC_TRY(dump_next(dump, &event, err));
        if (event.kind == EVENT_GTID && !is_last) {
            WC_TRY(binlog_read_gtid(&event, &start, err));
            gtid_set_add(read, &start.gtid);
            goes_on = true;
            is_last = gtid_set_covers(read, goal);
        } else if (event.kind == EVENT_QUERY && !start.is_void) {
            WC_TRY(scan_statement(reader, &event, gtid_set_size(read), &goes_on, err));
        }
        if (is_last && !goes_on && event.kind != EVENT_NOTE)
            return WC_OK;
    }
}

/* On a connection of its own, and without touching the statement that the reader has open. */
static enum wc_status
scan(struct reader *reader, struct gtid_set *read, const struct gtid_set *goal,
     struct wc_error *err)
{
    struct settings settings = *reader->upstream.settings;
    struct upstream upstream = reader->upstream;
    struct dump dump = {0};
    struct wc_buf *lent[] = {&reader->statement_text, &reader->statement_database,
                             &reader->inflated};
    struct wc_buf kept[ARRAY_LEN(lent)];
    for (size_t i = 0; i < ARRAY_LEN(lent); i++) {
        kept[i] = *lent[i];
        *lent[i] = (struct wc_buf){0};
    }
    /* With the same id, the server would end the reader's own connection. */
    settings.mysql.replica_id = 0;
    upstream.settings = &settings;
    enum wc_status status = dump_open(&upstream, read, &dump, err);
    if (status == WC_OK)
        status = scan_events(reader, &dump, read, goal, err);
    dump_close(&dump);
    for (size_t i = 0; i < ARRAY_LEN(lent); i++) {
        wc_buf_free(lent[i]);
        *lent[i] = kept[i];
    }
    return status;
}

static enum wc_status
look_ahead(struct reader *reader, const struct gtid_set *after, struct wc_error *err)
{
    struct key_history *history = &reader->cascades.history;
    struct gtid_set read = {0}, executed = {0};
    key_edits_free(&history->ahead);
    gtid_set_copy(&read, after);
    enum wc_status status = read_catalog(&reader->upstream, &history->later, &executed, err);
    history->is_cut_short = false;
    if (status == WC_OK && !gtid_set_covers(&read, &executed)) {
        status = scan(reader, &read, &executed, err);
        /* The reader will stop at the same fault, once it has delivered what came before. */
        history->is_cut_short = status != WC_OK;
        status = status == WC_RETRY ? WC_RETRY : WC_OK;
    }
    history->later_lsn = gtid_set_size(&read);
    gtid_set_free(&read);
    gtid_set_free(&executed);
    return status;
}

static enum wc_status
work_back(struct reader *reader, const struct gtid_set *after, struct foreign_keys *out,
          struct wc_error *err)
{
    struct key_history *history = &reader->cascades.history;
    uint64_t lsn = gtid_set_size(after);
    if (history->later_lsn < lsn || history->later_lsn == 0)
        WC_TRY(look_ahead(reader, after, err));
    for (size_t i = 0; i < history->later.count; i++)
        foreign_keys_add(out, &history->later.at[i]);
    for (size_t i = history->ahead.count; i-- > 0 && history->ahead.at[i].lsn > lsn;)
        key_edit_undo(&history->ahead.at[i], out);
    return WC_OK;
}

static const char *
keys_in(const char *line)
{
    return line + strcspn(line, " ");
}

/* The version before stays, for a crash before the position has passed this one. */
static enum wc_status
store(struct reader *reader, const struct gtid_set *after, struct wc_error *err)
{
    struct key_history *history = &reader->cascades.history;
    struct wc_buf line = {0};
    key_history_put(&history->keys, after, &line);
    enum wc_status status = WC_OK;
    if (strcmp(keys_in(wc_buf_text(&line)), keys_in(wc_buf_text(&history->stored))) != 0) {
        wc_buf_put(&history->stored, line.ptr, line.len);
        status = feed_write_note(reader->feed, wc_buf_text(&history->stored), err);
        history->stored.len = 0;
        wc_buf_put(&history->stored, line.ptr, line.len);
    }
    wc_buf_free(&line);
    return status;
}

/* A position that the user gave may be anywhere, so only its very own version will do. */
static bool
recall(struct key_history *history, const char *note, uint64_t lsn, bool resumes)
{
    for (const char *end; (end = strchr(note, '\n')); note = end + 1) {
        uint64_t from = strtoull(note, NULL, 10);
        if (from == lsn || (from < lsn && resumes)) {
            history->stored.len = 0;
            wc_buf_put(&history->stored, note, (size_t)(end + 1 - note));
        }
    }
    yajl_val tree = json_parse(keys_in(wc_buf_text(&history->stored)));
    bool found = foreign_keys_read(tree, &history->keys);
    yajl_tree_free(tree);
    if (!found) {
        foreign_keys_free(&history->keys);
        history->stored.len = 0;
    }
    return found;
}

enum wc_status
key_history_start(struct reader *reader, bool resumes, struct wc_error *err)
{
    struct key_history *history = &reader->cascades.history;
    char *note;
    WC_TRY(feed_read_note(reader->feed, &note, err));
    bool found = recall(history, note, gtid_set_size(&reader->delivered), resumes);
    free(note);
    if (found)
        return WC_OK;
    WC_TRY(work_back(reader, &reader->delivered, &history->keys, err));
    for (size_t i = history->keys.count; i-- > 0;)
        if (!history->keys.at[i].name[0])
            foreign_keys_remove(&history->keys, i);
    return history->is_cut_short ? WC_OK : store(reader, &reader->delivered, err);
}

/* Gives a table the keys that the catalog shows it had, and of those dropped since, its own. */
static void
correct(struct foreign_keys *keys, const struct foreign_keys *shown, const char *table)
{
    struct foreign_keys right = {0};
    if (key_named(shown, table, ""))
        return;
    for (size_t i = 0; i < shown->count; i++) {
        const struct foreign_key *key = &shown->at[i];
        if (!key->parent[0])
            key = key_named(keys, key->table, key->name);
        if (key && strcmp(key->table, table) == 0)
            foreign_keys_add(&right, key);
    }
    /* A dropped key that went by another name than walcap took it to have is not known. */
    size_t had = 0;
    for (size_t i = 0; i < keys->count; i++)
        had += strcmp(keys->at[i].table, table) == 0;
    for (size_t i = 0; i < shown->count && right.count < had; i++)
        if (strcmp(shown->at[i].table, table) == 0 && !key_named(&right, table, shown->at[i].name))
            foreign_keys_add(&right, &shown->at[i]);
    keys_drop_table(keys, table);
    for (size_t i = 0; i < right.count; i++)
        foreign_keys_add(keys, &right.at[i]);
    foreign_keys_free(&right);
}

/* The tables, by their last names, whose keys the edits may have changed. */
static void
list_changed(const struct key_edits *edits, struct string_list *out)
{
    for (size_t i = 0; i < edits->count; i++) {
        const struct key_edit *edit = &edits->at[i];
        const char *table = edit->key.table;
        bool moves =
            edit->kind == EDIT_RENAME_TABLE && (is_elsewhere(table) || string_list_has(out, table));
        table = moves ? edit->new_name : table;
        if ((moves || edit->kind == EDIT_ADD_KEY || edit->kind == EDIT_DROP_KEY) &&
            !is_elsewhere(table) && !string_list_has(out, table))
            string_list_add(out, table);
    }
}

enum wc_status
key_history_follow(struct reader *reader, const struct key_edits *edits, struct wc_error *err)
{
    struct key_history *history = &reader->cascades.history;
    struct string_list changed = {0};
    struct foreign_keys shown = {0};
    struct gtid_set after = {0};
    gtid_set_copy(&after, &reader->delivered);
    gtid_set_add(&after, &reader->group.start.gtid);
    for (size_t i = 0; i < edits->count; i++)
        key_edit_make(&edits->at[i], &history->keys);
    list_changed(edits, &changed);
    enum wc_status status = changed.count > 0 ? work_back(reader, &after, &shown, err) : WC_OK;
    for (size_t i = 0; i < changed.count && status == WC_OK && !history->is_cut_short; i++)
        correct(&history->keys, &shown, changed.items[i]);
    if (status == WC_OK)
        status = store(reader, &after, err);
    string_list_free(&changed);
    foreign_keys_free(&shown);
    gtid_set_free(&after);
    return status;
}

void
key_history_free(struct key_history *history)
{
    foreign_keys_free(&history->keys);
    foreign_keys_free(&history->later);
    key_edits_free(&history->ahead);
    wc_buf_free(&history->stored);
}
