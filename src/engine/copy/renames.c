/* After a change of --rename: the record says which tables the destination has, by which names. */
#include <stdlib.h>

#include "format/format.h"
#include "model/rules/rename.h"
#include "moves.h"
#include "pass.h"

/* A copy may have stopped because another node's table has the name, and that one must stay. */
bool
copy_entry_is_ours(const struct copy_entry *entry)
{
    return entry->done || entry->made_for || entry->was_empty || entry->rows > 0 ||
           entry->snapshot[0] || entry->cursor[0];
}

enum wc_status
copy_job_move_tables(const struct copy_job *job, const struct copy_view *view, struct wc_error *err)
{
    const struct copy_record *record = job->record;
    struct table_names names = {0};
    if (job->sink || !job->settings->rules->former)
        return WC_OK;
    for (size_t i = 0; i < record->count; i++) {
        const struct copy_entry *entry = record->entries[i];
        if (!copy_entry_is_ours(entry))
            continue;
        moves_add_table(&names, entry->def);
        moves_add_table(&names, entry->next_def);
        if (!view->describe && !entry->gone && *entry->name)
            table_names_add(&names, entry->schema, entry->name);
    }
    struct rule_home home = rule_home_at(record->db, record->claim.node, &view->source_id);
    enum wc_status status = moves_make(job->settings, home, &names, err);
    table_names_free(&names);
    return status;
}

bool
pass_streams_anew(const struct pass *pass, const struct copy_entry *entry)
{
    const struct rules *rules = pass->job->settings->rules;
    return pass->job->sink && rules->former && entry->def &&
           rules_name_otherwise(rules->former, rules, entry->def->schema, entry->def->name);
}

/*
 * The record first says that the tables are to be copied, and forgets their old names last, so a
 * kill at most repeats the drops, before any row has come under a name that is passed on.
 */
enum wc_status
pass_retire_former_names(struct pass *pass, struct wc_error *err)
{
    struct copy_job *job = pass->job;
    const struct copy_record *record = job->record;
    struct copy_entry **entries = wc_alloc((record->count + 1) * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < record->count; i++)
        if (pass_streams_anew(pass, record->entries[i]))
            entries[count++] = record->entries[i];
    for (size_t i = 0; i < count; i++) {
        table_def_free(entries[i]->next_def);
        entries[i]->next_def = NULL;
    }
    enum wc_status status = count > 0 ? copy_record_save(record, NULL, err) : WC_OK;
    if (status == WC_OK && count > 0) {
        const struct format_choice *own = job->choice;
        struct format_choice former = *own;
        former.rules = job->settings->rules->former;
        job->choice = &former;
        status = pass_stream_steps(pass, entries, count, err);
        job->choice = own;
    }
    for (size_t i = 0; i < count && status == WC_OK; i++)
        copy_entry_define(entries[i], NULL);
    free(entries);
    return status;
}
