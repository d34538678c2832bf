#include "source_position.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "model/selection.h"
#include "state/database.h"
#include "state/node_number.h"
#include "state/state.h"

#define POSITION_PART "state"
#define DESTINATION_PART "destination"

static enum wc_status
connect_state(struct source_position *source_position, struct wc_error *err)
{
    const struct settings *settings = source_position->settings;
    source_position_rest(source_position);
    source_position->used_ms = clock_ms();
    if (source_position->db)
        return WC_OK;
    source_position->opened_ms = source_position->used_ms;
    return state_open(settings, &source_position->db, err);
}

/* It is stored as a position: the offset plus one, the check, and "FORMAT PATH". */
static void
parse_destination(struct sink_position *stored, struct bound_output *out)
{
    const char *text = wc_buf_text(&stored->cursor);
    int len = (int)strcspn(text, " ");
    out->offset = (int64_t)stored->lsn - 1;
    out->check = stored->timeline;
    snprintf(out->format, sizeof out->format, "%.*s", len, text);
    snprintf(out->path, sizeof out->path, "%s", text + len + (text[len] != 0));
}

static enum wc_status
claim_destination(struct source_position *source_position, struct wc_error *err)
{
    struct sink_position stored = {0};
    enum wc_status status = position_table_claim(source_position->db,
                                                 &source_position->destination_claim, &stored, err);
    parse_destination(&stored, &source_position->destination);
    wc_buf_free(&stored.cursor);
    return status;
}

static enum wc_status
take_number_on_target(const struct settings *settings, const struct source *source,
                      struct wc_error *err)
{
    struct db *target;
    if (settings->node < 0 || !settings->destination->is_database)
        return WC_OK;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = node_number_take(target, "target", settings, &source->source_id, err);
    db_close(target);
    return status;
}

static enum wc_status
create_state(struct source_position *source_position, struct wc_error *err)
{
    if (!source_position->settings->state && db_pg(source_position->db))
        WC_TRY(state_check(db_pg(source_position->db), false, err));
    enum wc_status status = position_table_create(source_position->db, err);
    if (status == WC_OK || status == WC_RETRY)
        return status;
    return wc_remedy(err, "--state names another place for the progress, such as sqlite:FILE");
}

enum wc_status
source_position_open(struct source_position *source_position, const struct settings *settings,
                     const struct source *source, bool to_file, struct wc_error *err)
{
    int64_t node = source_id_node(&source->source_id, settings);
    bool reads_log = settings->source_traits.follows_fetch || settings->command->only_copies;
    bool has_no_other_place = destination_is_relay(settings->destination) ||
                              (!source->keeps_position && !settings->destination->is_database);
    *source_position = (struct source_position){
        .settings = settings,
        .stored = reads_log && (settings->state || to_file || has_no_other_place),
        /* The part differs from the target's, since --state may name the target's database. */
        .position_claim = {node, POSITION_PART, 0},
        .destination_claim = {node, DESTINATION_PART, 0},
        .destination = {.offset = -1},
    };
    WC_TRY(take_number_on_target(settings, source, err));
    if (!source_position->stored)
        return WC_OK;
    WC_TRY(connect_state(source_position, err));
    enum wc_status status = create_state(source_position, err);
    /*
     * With every table selected after a copy, there can be no gap, and the slot has the position.
     */
    if (status != WC_OK && status != WC_RETRY && !settings->state && source->starts_at_copy &&
        destination_is_relay(settings->destination) && selection_takes_all(settings)) {
        db_close(source_position->db);
        source_position->db = NULL;
        source_position->stored = false;
        return WC_OK;
    }
    WC_TRY(status);
    WC_TRY(node_number_take(source_position->db, "state", settings, &source->source_id, err));
    WC_TRY(position_table_claim(source_position->db, &source_position->position_claim,
                                &source_position->position, err));
    return claim_destination(source_position, err);
}

enum wc_status
source_position_save(struct source_position *source_position, struct wc_error *err)
{
    if (!source_position->stored)
        return WC_OK;
    WC_TRY(connect_state(source_position, err));
    WC_TRY(db_begin(source_position->db, err));
    const struct bound_output *destination = &source_position->destination;
    struct sink_position stored = {(uint64_t)(destination->offset + 1), destination->check, {0}};
    wc_buf_printf(&stored.cursor, "%s %s", destination->format, destination->path);
    enum wc_status status = position_table_write(
        source_position->db, &source_position->position_claim, &source_position->position, err);
    if (status == WC_OK)
        status = position_table_write(source_position->db, &source_position->destination_claim,
                                      &stored, err);
    wc_buf_free(&stored.cursor);
    if (status == WC_OK)
        return db_commit(source_position->db, err);
    db_rollback(source_position->db);
    return status;
}

void
source_position_rest(struct source_position *source_position)
{
    const struct changefeed_settings *staging = &source_position->settings->changefeed;
    int64_t now = clock_ms();
    if (now - source_position->used_ms >= staging->staging_idle_time_ms ||
        now - source_position->opened_ms >= staging->staging_max_lifetime_ms) {
        db_close(source_position->db);
        source_position->db = NULL;
    }
}

void
source_position_close(struct source_position *source_position)
{
    db_close(source_position->db);
    wc_buf_free(&source_position->position.cursor);
}

/* It only reads, since a claim would end a run that delivers elsewhere. */
enum wc_status
source_takes_copy(const struct settings *settings, const struct source_id *source_id,
                  const struct bound_output *copied, bool replaces, bool *takes,
                  struct wc_error *err)
{
    *takes = false;
    /* Only an import may have no source; otherwise libpq's variables name it. */
    if (!state_dsn(settings) && only_imports(&settings->logical))
        return WC_OK;
    struct db *db;
    WC_TRY(state_open(settings, &db, err));
    int64_t node = source_id_node(source_id, settings);
    struct sink_position position = {0}, stored = {0};
    enum wc_status status = position_table_read(db, node, POSITION_PART, &position, err);
    if (status == WC_OK)
        status = position_table_read(db, node, DESTINATION_PART, &stored, err);

    struct bound_output bound;
    parse_destination(&stored, &bound);
    bool has_slot = source_id->reader[0];
    bool has_begun = position.cursor.len > 0 && !(has_slot && !bound.path[0]);
    wc_buf_free(&position.cursor);
    wc_buf_free(&stored.cursor);
    if (status == WC_OK) {
        bool is_its_own =
            !copied || bound_output_equal(&bound, copied) || (has_slot && !bound.path[0]);
        *takes = is_its_own && (replaces || !has_begun);
        if (*takes && has_begun)
            status = copy_refuse_narrower_than_log(settings, db, node, err);
    } else if (status == WC_MISSING) {
        /* The slot has the position, but only a note can tell which tables were left out. */
        *takes = settings->state ||
                 (has_slot && copied && copied->path[0] && !selection_takes_all(settings));
        status = WC_OK;
    }
    db_close(db);
    return status;
}

enum wc_status
source_note_copy(const struct settings *settings, const struct source_id *source_id,
                 const struct bound_output *copied, const char *cursor, const char *note,
                 struct wc_error *err)
{
    struct source_position source_position;
    enum wc_status status = source_position_open(
        &source_position, settings, &(struct source){.source_id = *source_id}, true, err);
    if (status == WC_OK) {
        /* The changes of a slot may go to another destination than its copy did. */
        if (!source_id->reader[0] || source_position.destination.path[0])
            source_position.destination = *copied;
        source_position.position.cursor.len = 0;
        wc_buf_puts(&source_position.position.cursor, cursor);
        status = source_position_save(&source_position, err);
    }
    if (status == WC_OK && note)
        status = position_table_note(source_position.db, source_position.position_claim.node,
                                     SOURCE_NOTE_PART, note, err);
    if (status == WC_OK)
        status = copy_keep_log_selection(settings, source_position.db,
                                         source_position.position_claim.node, NULL, err);
    source_position_close(&source_position);
    return status;
}
