/* Decides which tables to copy, from the record, the flags and a view. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/text.h"
#include "config/remedy.h"
#include "engine/destination.h"
#include "engine/rule_note.h"
#include "model/copy_text.h"
#include "model/selection.h"
#include "pass.h"
#include "state/resync_marks.h"

enum {
    TABLE = 't',
    EXCLUDED_TABLE = 'x',
    SCHEMA_FILTER = 's',
    TABLE_FILTER = 'f',
    EXCLUSION = 'e'
};

static void
put_flag(struct wc_buf *out, char kind, const char *value)
{
    if (!value)
        return;
    wc_buf_putc(out, kind);
    copy_text_put_row(out, &(struct wf_datum){wc_bytes_of(value), WF_TEXT}, 1);
}

char *
selection_to_text(const struct settings *settings)
{
    struct wc_buf out = {0};
    for (size_t i = 0; i < settings->tables.count; i++)
        put_flag(&out, TABLE, settings->tables.items[i]);
    for (size_t i = 0; i < settings->exclude_tables.count; i++)
        put_flag(&out, EXCLUDED_TABLE, settings->exclude_tables.items[i]);
    put_flag(&out, SCHEMA_FILTER, settings->copy.schema_filter);
    put_flag(&out, TABLE_FILTER, settings->copy.table_filter);
    put_flag(&out, EXCLUSION, settings->copy.table_exclusion_filter);
    return wc_buf_text(&out);
}

struct settings *
selection_from_text(const char *text)
{
    struct settings *out = wc_alloc(sizeof *out);
    struct wc_bytes lines = wc_bytes_of(text);
    struct wc_buf scratch = {0};
    struct wf_datum line;
    struct wc_error err;
    while (lines.len > 0 && copy_text_take_row(&lines, &line, 1, &scratch, &err) == WC_OK &&
           line.bytes.len > 0) {
        char kind = (char)line.bytes.ptr[0];
        char *value = wc_format("%.*s", (int)line.bytes.len - 1, line.bytes.ptr + 1);
        if (kind == TABLE || kind == EXCLUDED_TABLE)
            string_list_add(kind == TABLE ? &out->tables : &out->exclude_tables, value);
        else
            text_replace(kind == SCHEMA_FILTER  ? &out->copy.schema_filter
                         : kind == TABLE_FILTER ? &out->copy.table_filter
                                                : &out->copy.table_exclusion_filter,
                         value);
        free(value);
    }
    wc_buf_free(&scratch);
    return out;
}

void
selection_free(struct settings *parsed)
{
    if (!parsed)
        return;
    string_list_free(&parsed->tables);
    string_list_free(&parsed->exclude_tables);
    free(parsed->copy.schema_filter);
    free(parsed->copy.table_filter);
    free(parsed->copy.table_exclusion_filter);
    free(parsed);
}

static bool
selection_changed(const struct copy_job *job)
{
    char *selection = selection_to_text(job->settings);
    bool changed = !job->follows_log && job->record->header.begun &&
                   strcmp(selection, job->record->header.name) != 0;
    free(selection);
    return changed;
}

static bool
has_each(const struct string_list *list, const struct string_list *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!string_list_has(list, wanted->items[i]))
            return false;
    return true;
}

static bool
is_new_filter(const char *before, const char *now)
{
    return now && !(before && strcmp(before, now) == 0);
}

/* Compares the flags and not the record's tables, since the stream has made and renamed tables. */
static bool
may_take_fewer(const struct settings *before, const struct settings *now)
{
    return (now->tables.count > 0 &&
            (before->tables.count == 0 || !has_each(&now->tables, &before->tables))) ||
           !has_each(&before->exclude_tables, &now->exclude_tables) ||
           is_new_filter(before->copy.schema_filter, now->copy.schema_filter) ||
           is_new_filter(before->copy.table_filter, now->copy.table_filter) ||
           is_new_filter(before->copy.table_exclusion_filter, now->copy.table_exclusion_filter);
}

static enum wc_status
fail_partial(struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "a new copy moves the node's position for all tables, so those that this one "
                   "leaves out would miss changes; copy all that the node delivers, or to give the "
                   "others up, go on with another --node and this selection in both fetch and the "
                   "command that follows it");
}

static enum wc_status
refuse_narrower(const struct settings *settings, const char *earlier, struct wc_error *err)
{
    struct settings *before = selection_from_text(earlier);
    bool narrower = may_take_fewer(before, settings);
    selection_free(before);
    return narrower ? fail_partial(err) : WC_OK;
}

enum wc_status
copy_refuse_narrower(const struct settings *settings, const struct copy_record *record,
                     struct wc_error *err)
{
    if (!record->exists || copy_record_is_pending(record) || !record->header.cursor[0])
        return WC_OK;
    return refuse_narrower(settings, record->header.name, err);
}

/* Whether the destination may have rows under other rules than those of now. */
static bool
rules_changed(const struct copy_job *job)
{
    return job->settings->rules->former && (job->has_delivered || job->record->count > 0);
}

bool
copy_job_has_work(const struct copy_job *job)
{
    return (job->wants_all && !job->record->header.begun) || job->recopies ||
           job->marked.count > 0 || copy_record_is_pending(job->record) || selection_changed(job) ||
           rules_changed(job);
}

/* Missing for a node that has always selected every table. */
static const char SELECTION_PART[] = "selection";

enum { MOST_JOINERS_NAMED = 8 };

/* *out stays NULL if the node's last run selected as this one does. The caller frees it. */
static enum wc_status
read_other_selection(const struct copy_job *job, char **out, struct wc_error *err)
{
    struct sink_position note;
    enum wc_status status =
        position_table_read(job->record->db, job->settings->node, SELECTION_PART, &note, err);
    char *selection = selection_to_text(job->settings);
    const char *stored = wc_buf_text(&note.cursor);
    *out = NULL;
    if ((status == WC_OK || status == WC_MISSING) && strcmp(selection, stored) != 0)
        *out = wc_strdup(stored);
    wc_buf_free(&note.cursor);
    free(selection);
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
refuse_joiners(const struct settings *settings, const struct settings *before,
               const struct copy_view *view, struct wc_error *err)
{
    struct wc_buf flags = {0};
    const struct table_def *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < view->table_count; i++) {
        const struct table_def *def = view->tables[i].def;
        if (selection_takes(before, def) || selection_matches(&settings->copy.recopy, def))
            continue;
        first = count++ == 0 ? def : first;
        wc_buf_puts(&flags, " --recopy ");
        pattern_put_word(&flags, def);
    }
    if (first)
        wc_fail(err, WC_FAILED,
                "table %s.%s was not selected before, so the target lacks its changes until now; "
                "add%s; or if you have brought it up to date, add --table-handling none",
                first->schema, first->name,
                count > MOST_JOINERS_NAMED ? " --recopy '*'" : wc_buf_text(&flags));
    wc_buf_free(&flags);
    return first ? WC_FAILED : WC_OK;
}

enum wc_status
copy_job_check_selection(const struct copy_job *job, struct wc_error *err)
{
    const struct settings *settings = job->settings;
    bool keeps_rows = settings_origin(settings, "table-handling") != FROM_DEFAULT &&
                      strcmp(settings->copy.table_handling, "none") == 0;
    if (job->record->header.begun || job->wants_all || keeps_rows)
        return WC_OK;
    char *earlier;
    WC_TRY(read_other_selection(job, &earlier, err));
    if (!earlier || !*earlier) {
        free(earlier);
        return WC_OK;
    }
    struct settings *before = selection_from_text(earlier);
    struct copy_view *view;
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    enum wc_status status = pg_view_open_as(settings, &config, &view, err);
    if (status == WC_OK) {
        status = refuse_joiners(settings, before, view, err);
        view->close(view);
    }
    selection_free(before);
    free(earlier);
    return status;
}

enum wc_status
copy_job_note_selection(const struct copy_job *job, struct wc_error *err)
{
    if (job->record->header.begun)
        return WC_OK;
    char *earlier;
    WC_TRY(read_other_selection(job, &earlier, err));
    if (!earlier)
        return WC_OK;
    char *selection = selection_to_text(job->settings);
    enum wc_status status =
        position_table_note(job->record->db, job->settings->node, SELECTION_PART, selection, err);
    free(selection);
    free(earlier);
    return status;
}

/* Starts the note of a selection that a copy made, and that no reader of the log has followed. */
#define COPIED "copied\n"

static const char *
noted_flags(const char *note)
{
    return has_prefix(note, COPIED) ? note + strlen(COPIED) : note;
}

static enum wc_status
refuse_wider(const struct settings *settings, struct db *db, int64_t node, const char *note,
             reads_beyond_fn reads_beyond, struct wc_error *err)
{
    struct settings *before = selection_from_text(noted_flags(note));
    bool of_copy = noted_flags(note) != note;
    bool wider = may_take_fewer(settings, before);
    /*
     * A reader's flags may be wider than its copy's and mean the same tables: it has no filters,
     * and a publication selects too. So the source's tables decide.
     */
    enum wc_status status = wider && of_copy ? reads_beyond(settings, before, &wider, err) : WC_OK;
    selection_free(before);
    if (status != WC_OK || !wider)
        return status;
    wc_fail(err, WC_FAILED,
            "--table and --exclude-table may now select a table that the %s left out, so the "
            "destination would lack its changes until now; select the same tables",
            of_copy ? "copy" : "last run");
    remedy_fetch_again(settings, err);
    char *statement = position_table_forget_note_sql(db, node, SELECTION_PART);
    wc_remedy(err, "or if those tables are up to date, run on the %s: %s",
              settings->destination->is_database ? "target"
              : settings->state                  ? "database of --state"
                                                 : "source",
              statement);
    free(statement);
    return WC_FAILED;
}

/* Without a note, *note is empty, which selects every table. The caller frees its cursor. */
static enum wc_status
read_log_selection(struct db *db, int64_t node, struct sink_position *note, struct wc_error *err)
{
    enum wc_status status = position_table_read(db, node, SELECTION_PART, note, err);
    return status == WC_MISSING ? WC_OK : status;
}

enum wc_status
copy_keep_log_selection(const struct settings *settings, struct db *db, int64_t node,
                        reads_beyond_fn reads_beyond, struct wc_error *err)
{
    struct sink_position note;
    enum wc_status status = read_log_selection(db, node, &note, err);
    bool copies = settings->command->only_copies;
    char *flags = selection_to_text(settings);
    char *selection = wc_format("%s%s", copies && *flags ? COPIED : "", flags);
    const char *earlier = wc_buf_text(&note.cursor);
    if (status == WC_OK && strcmp(selection, earlier) != 0) {
        if (!copies)
            status = refuse_wider(settings, db, node, earlier, reads_beyond, err);
        if (status == WC_OK)
            status = position_table_create(db, err);
        if (status == WC_OK)
            status = position_table_note(db, node, SELECTION_PART, selection, err);
    }
    wc_buf_free(&note.cursor);
    free(selection);
    free(flags);
    return status;
}

enum wc_status
copy_refuse_narrower_than_log(const struct settings *settings, struct db *db, int64_t node,
                              struct wc_error *err)
{
    struct sink_position note;
    enum wc_status status = read_log_selection(db, node, &note, err);
    if (status == WC_OK)
        status = refuse_narrower(settings, noted_flags(wc_buf_text(&note.cursor)), err);
    wc_buf_free(&note.cursor);
    return status;
}

static enum wc_status
check_recopy(const struct pass *pass, struct wc_error *err)
{
    const struct string_list *patterns = &pass->job->settings->copy.recopy;
    for (size_t i = 0; i < patterns->count; i++) {
        bool found = false;
        for (size_t at = 0; at < pass->view->table_count && !found; at++)
            found = selection_matches(&(struct string_list){&patterns->items[i], 1},
                                      pass->view->tables[at].def);
        if (!found)
            return wc_fail(err, WC_FAILED,
                           "--recopy '%s' matches no selected table; give the name that the table "
                           "has now",
                           patterns->items[i]);
    }
    return WC_OK;
}

/*
 * A first copy may have added to one table's existing rows before another table's rows stopped it.
 */
static bool
kept_unwanted_rows(const struct copy_job *job, const struct copy_entry *entry)
{
    return entry && entry->done && !entry->was_empty && !job->sink && !job->has_delivered &&
           strcmp(job->settings->copy.table_handling, "none") != 0;
}

static void
consider(struct pass *pass, const struct copy_table *table, const struct settings *before)
{
    const struct copy_job *job = pass->job;
    const struct table_def *def = table->def;
    struct copy_record *record = job->record;
    struct copy_entry *entry = pass_find_entry(pass, def);
    bool again = (job->recopies && selection_matches(&job->settings->copy.recopy, def)) ||
                 kept_unwanted_rows(job, entry) ||
                 (table->has_new_rules && (entry || job->has_delivered)) ||
                 string_list_has(&job->marked, number_text(def->oid).text);
    bool resumes = pass_is_unfinished(pass, entry) ||
                   pass_is_unfinished(pass, copy_record_by_oid(record, def->oid));
    bool joins = before ? !selection_takes(before, def) : job->wants_all && !record->header.begun;
    /* No stream will make a table that came between two tries. */
    joins |= !entry && job->settings->command->only_copies && job->settings->node < 0;
    if (again || resumes || joins)
        pass_add_work(pass, table, entry)->entry->replaces |= again;
}

/* The destination's table is left alone from here on, whatever becomes of the source's. */
static void
forget_the_deselected(const struct pass *pass)
{
    const struct copy_record *record = pass->job->record;
    for (size_t i = 0; i < record->count; i++) {
        struct copy_entry *entry = record->entries[i];
        if (entry->def && !entry->next_def && !selection_takes(pass->job->settings, entry->def))
            copy_entry_define(entry, NULL);
    }
}

/* A stream cannot get past the change for which a table was marked, even if the table is gone. */
static void
unfinish_the_marked(const struct copy_job *job)
{
    for (size_t i = 0; i < job->marked.count && job->sink; i++) {
        const struct table_def nameless = {
            .schema = "", .name = "", .oid = (uint32_t)strtoul(job->marked.items[i], NULL, 10)};
        struct copy_entry *entry = copy_record_by_oid(job->record, nameless.oid);
        (entry ? entry : copy_record_enter(job->record, NULL, &nameless))->done = false;
    }
}

static enum wc_status
choose_works(struct pass *pass, const struct settings *before, struct wc_error *err)
{
    const struct copy_view *view = pass->view;
    WC_TRY(pass_recall(pass, before, err));
    WC_TRY(copy_job_move_tables(pass->job, view, err));
    if (before)
        forget_the_deselected(pass);
    pass->works = wc_alloc((view->table_count + 1) * sizeof *pass->works);
    for (size_t i = 0; i < view->table_count; i++)
        consider(pass, &view->tables[i], before);
    unfinish_the_marked(pass->job);
    return view->describe ? pass_add_relatives(pass, err) : WC_OK;
}

static int
larger_first(const void *left, const void *right)
{
    const struct copy_table *a = ((const struct work *)left)->table;
    const struct copy_table *b = ((const struct work *)right)->table;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : (a > b) - (a < b);
}

/*
 * A table that is still pending is not in the view: it is gone, and no earlier change of it is
 * needed.
 */
static void
finish_the_vanished(const struct pass *pass)
{
    const struct copy_record *record = pass->job->record;
    for (size_t i = 0; i < pass->count; i++)
        pass->works[i].entry->done = true;
    for (size_t i = 0; i < record->count; i++) {
        struct copy_entry *entry = record->entries[i];
        if (entry->done)
            continue;
        if (*entry->name)
            log_warning(
                "the unfinished copy of %s.%s is given up, as no such table is selected now",
                entry->schema, entry->name);
        pass_finish_entry(pass, entry);
    }
    for (size_t i = 0; i < pass->count; i++)
        pass->works[i].entry->done = false;
}

static void
start_header(const struct pass *pass)
{
    const struct copy_job *job = pass->job;
    const struct copy_view *view = pass->view;
    struct copy_entry *header = &job->record->header;
    if (job->follows_log)
        return;
    if (job->wants_all && !header->begun)
        text_replace(&header->snapshot, view->snapshot);
    header->begun |= job->wants_all;
    header->done = header->checked = false;
    text_replace(&header->schema, view->source_id.database);
    text_replace(&header->cursor, view->cursor);
    free(header->name);
    header->name = selection_to_text(job->settings);
    job->record->exists = true;
}

enum wc_status
pass_plan(struct pass *pass, struct wc_error *err)
{
    struct copy_job *job = pass->job;
    if (job->recopies)
        WC_TRY(check_recopy(pass, err));

    struct settings *before =
        selection_changed(job) ? selection_from_text(job->record->header.name) : NULL;
    enum wc_status status = choose_works(pass, before, err);
    selection_free(before);
    if (status == WC_OK && !job->sink)
        status = copy_refuse_meeting_tables(job->settings, pass->view, job->record->db, err);
    if (status == WC_OK) {
        start_header(pass);
        status = pass_retire_former_names(pass, err);
    }
    if (status == WC_OK)
        status = pass_reshape(pass, err);
    for (size_t i = 0; i < pass->departure_count; i++)
        table_def_free(pass->departures[i].goal);
    free(pass->departures);
    WC_TRY(status);

    finish_the_vanished(pass);
    if (!job->sink)
        qsort(pass->works, pass->count, sizeof *pass->works, larger_first);
    WC_TRY(copy_record_save(job->record, NULL, err));
    WC_TRY(rules_store(
        job->settings,
        rule_home_at(job->record->db, job->record->claim.node, &pass->view->source_id), err));
    job->recopies = false;
    if (job->marked.count > 0)
        WC_TRY(resync_marks_remove(job->record->db, job->record->claim.node, &job->marked, err));
    job->marked = (struct string_list){0};
    return WC_OK;
}
