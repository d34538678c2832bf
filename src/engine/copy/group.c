/*
 * Finds the tables that must be of the same moment as those that a view copies.
 *
 * Tables are relatives if they share a parent, a type or a name, as the destination has them or as
 * the view does. DDL on one reaches the others, so each relative that DDL has changed is copied
 * too. Tables are tied if their rows must agree: under a foreign key that the target checks, or
 * under any foreign key or parent where no stream follows. Those are copied together whether or not
 * DDL has changed them.
 */
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "bounds.h"
#include "links.h"
#include "model/selection.h"
#include "names.h"
#include "pass.h"
#include "postgres/snapshot.h"

/* Disjoint sets of places. A place holds its number, from 1. */
struct sets {
    struct name_map names;
    struct wc_buf leaders; /* size_t, by number less 1 */
    size_t joining;        /* the set that join_visited adds to; 0 before the first */
};

/* A table of the view, of the destination, or of both. */
struct member {
    const struct copy_table *table; /* NULL if it is not in the view */
    struct copy_entry *entry;       /* NULL if it is not in the record */
    struct table_def *goal;         /* see struct departure */
    size_t family;
    size_t tie;
    bool changed;
    bool planned;    /* it has its work already */
    bool is_current; /* its rows are those of the view, and can stay */
    bool wanted;
};

struct grouping {
    struct pass *pass;
    struct member *members;
    size_t count;
    struct sets families;
    struct sets ties;
    struct bounds bounds;
    bool checks_keys;
    bool reads_target;  /* for its links, after those of the source */
    bool has_no_stream; /* so nothing will bring tables of two moments level */
};

static size_t
set_count(const struct sets *sets)
{
    return sets->leaders.len / sizeof(size_t);
}

static size_t
leader_of(const struct sets *sets, size_t number)
{
    size_t *leaders = (void *)sets->leaders.ptr;
    while (leaders[number - 1] != number)
        number = leaders[number - 1] = leaders[leaders[number - 1] - 1];
    return number;
}

static void
join_visited(void *context, size_t *place)
{
    struct sets *sets = context;
    if (*place == 0) {
        *place = set_count(sets) + 1;
        wc_buf_put(&sets->leaders, place, sizeof *place);
    }
    size_t leader = leader_of(sets, *place);
    if (sets->joining == 0)
        sets->joining = leader;
    ((size_t *)(void *)sets->leaders.ptr)[leader - 1] = sets->joining;
}

static void
join_name(struct sets *sets, const char *schema, const char *name)
{
    join_visited(sets, name_map_at(&sets->names, schema, name));
}

static void
join_link(struct sets *sets, const struct table_link *link, bool is_of_target)
{
    sets->joining = 0;
    for (size_t i = 0; i < ARRAY_LEN(link->names); i++)
        if (is_of_target)
            join_visited(sets, name_map_at_place(&sets->names,
                                                 (struct place){link->schemas[i], link->names[i]}));
        else
            join_name(sets, link->schemas[i], link->names[i]);
}

static void
take_link(void *context, const struct table_link *link)
{
    struct grouping *grouping = context;
    if (!link->is_key || grouping->checks_keys)
        join_link(&grouping->families, link, grouping->reads_target);
    if (grouping->has_no_stream || (link->is_key && grouping->checks_keys))
        join_link(&grouping->ties, link, grouping->reads_target);
}

static enum wc_status
read_links(struct grouping *grouping, struct wc_error *err)
{
    const struct copy_job *job = grouping->pass->job;
    struct db *db = job->record->db;
    bool replica;
    /* The source's foreign keys count too, since the user may add them to the destination later. */
    if (grouping->has_no_stream && job->open_view && job->record->count > grouping->pass->count)
        WC_TRY(links_read_source(job->settings, take_link, grouping, err));
    if (job->sink || !db_dialect(db)->checks_foreign_keys)
        return WC_OK;
    WC_TRY(db_act_as_replica(db, &replica, err));
    grouping->checks_keys = !replica;
    grouping->reads_target = true;
    return links_read(db, take_link, grouping, err);
}

/* The shape that the destination has once an interrupted step is finished; NULL if unknown. */
static const struct table_def *
former_of(const struct member *member)
{
    const struct copy_entry *entry = member->entry;
    return !entry ? NULL : entry->next_def ? entry->next_def : entry->def;
}

static const struct table_def *
present_of(const struct member *member)
{
    return member->table ? member->table->def : member->goal;
}

static void
join_member(struct grouping *grouping, struct member *member)
{
    const struct table_def *defs[] = {former_of(member), present_of(member)};
    grouping->families.joining = grouping->ties.joining = 0;
    for (size_t i = 0; i < ARRAY_LEN(defs); i++) {
        const struct table_def *def = defs[i];
        if (!def)
            continue;
        name_map_visit(&grouping->families.names, def, join_visited, &grouping->families);
        join_name(&grouping->ties, def->schema, def->name);
        /* A row may move from one partition to another. */
        for (size_t up = 0; up < def->ancestor_count && grouping->has_no_stream; up++)
            join_name(&grouping->ties, def->ancestors[up].schema, def->ancestors[up].name);
    }
    member->family = grouping->families.joining;
    member->tie = grouping->ties.joining;
}

/* A table that leaves the selection keeps its columns and rows, as it does in the stream. */
static struct table_def *
goal_of(struct copy_view *view, const struct table_def *former)
{
    struct table_def *present = view->describe(view, former);
    if (!present)
        return NULL;
    struct table_def moved = *former;
    moved.schema = present->schema;
    moved.name = present->name;
    moved.parent_schema = present->parent_schema;
    moved.parent_name = present->parent_name;
    moved.ancestors = present->ancestors;
    moved.ancestor_count = present->ancestor_count;
    moved.inherited = present->inherited;
    moved.inherited_count = present->inherited_count;
    struct table_def *goal = table_def_copy(&moved);
    table_def_free(present);
    return goal;
}

static void
find_members(struct grouping *grouping)
{
    struct pass *pass = grouping->pass;
    struct copy_view *view = pass->view;
    const struct copy_record *record = pass->job->record;
    struct name_map in_view = {0};
    grouping->members = wc_alloc((view->table_count + record->count + 1) * sizeof(struct member));
    for (size_t i = 0; i < view->table_count; i++) {
        const struct copy_table *table = &view->tables[i];
        *name_map_at_oid(&in_view, table->def->oid) = 1;
        grouping->members[grouping->count++] =
            (struct member){.table = table, .entry = pass_find_entry(pass, table->def)};
    }
    for (size_t i = 0; i < pass->count; i++)
        grouping->members[pass->works[i].table - view->tables].planned = true;
    for (size_t i = 0; i < record->count; i++) {
        struct member member = {.entry = record->entries[i]};
        if (!member.entry->def || *name_map_at_oid(&in_view, member.entry->oid))
            continue;
        member.goal = goal_of(view, former_of(&member));
        grouping->members[grouping->count++] = member;
    }
    name_map_release(&in_view);
}

static bool
has_changed(struct grouping *grouping, const struct member *member)
{
    const struct table_def *former = former_of(member);
    const struct table_def *present = present_of(member);
    return !former || !present || member->entry->next_def || !copy_defs_agree(former, present) ||
           bounds_agreeing_levels(&grouping->bounds, former) < former->ancestor_count;
}

/* Whether no transaction has ended since its copy. */
static bool
is_of_this_moment(const struct copy_view *view, const struct copy_entry *entry)
{
    if (!entry || !entry->done)
        return false;
    if (view->cursor[0])
        return strcmp(entry->cursor, view->cursor) == 0;
    return snapshots_see_alike(entry->snapshot, view->snapshot);
}

static void
spread(struct grouping *grouping, bool by_ties)
{
    const struct sets *sets = by_ties ? &grouping->ties : &grouping->families;
    bool *reached = wc_alloc(set_count(sets) + 1);
    struct member *end = grouping->members + grouping->count;
    for (struct member *member = grouping->members; member < end; member++)
        reached[leader_of(sets, by_ties ? member->tie : member->family)] |= member->wanted;
    for (struct member *member = grouping->members; member < end; member++)
        if (member->changed || (by_ties && member->table && !member->is_current))
            member->wanted |= reached[leader_of(sets, by_ties ? member->tie : member->family)];
    free(reached);
}

static void
choose_members(struct grouping *grouping)
{
    const struct copy_job *job = grouping->pass->job;
    /* No stream will deliver the DDL that came before these copies, so the copy must follow it. */
    bool takes_all_changed = (job->wants_all && !job->record->header.begun) ||
                             (grouping->has_no_stream && !job->has_delivered);
    /* The target refuses to empty a table that another table's foreign key refers to. */
    bool empties_keys = false;
    for (size_t i = 0; i < grouping->pass->count && grouping->checks_keys; i++) {
        const struct copy_entry *entry = grouping->pass->works[i].entry;
        empties_keys |= entry->snapshot[0] || entry->cursor[0];
    }
    for (struct member *member = grouping->members; member < grouping->members + grouping->count;
         member++) {
        join_member(grouping, member);
        member->is_current =
            !empties_keys && is_of_this_moment(grouping->pass->view, member->entry);
        member->changed = has_changed(grouping, member);
        bool unfinished = member->entry && !member->entry->done;
        member->wanted = member->planned || (member->changed && (unfinished || takes_all_changed));
        member->wanted |= member->entry && pass_streams_anew(grouping->pass, member->entry);
    }
    spread(grouping, false);
    spread(grouping, true);
}

/* This happens when a table was dropped before it was copied, and another has taken its name. */
static bool
was_never_copied(const struct copy_entry *entry)
{
    return !entry->def && entry->rows == 0 && !entry->was_empty;
}

static enum wc_status
refuse_users_rows(const struct grouping *grouping, struct wc_error *err)
{
    const struct copy_job *job = grouping->pass->job;
    struct wc_buf flags = {0};
    for (size_t i = 0; i < grouping->count && !job->sink; i++) {
        const struct member *member = &grouping->members[i];
        if (!member->wanted || member->planned || !member->table || !member->entry ||
            member->entry->was_empty || was_never_copied(member->entry) ||
            strcmp(job->settings->copy.table_handling, "none") != 0)
            continue;
        wc_buf_puts(&flags, " --recopy ");
        pattern_put_word(&flags, member->table->def);
    }
    if (flags.len == 0)
        return WC_OK;
    wc_fail(err, WC_FAILED,
            "related tables must be copied as of one moment, but some had rows on the target "
            "before their copy, which cannot be told from walcap's; to replace them all, keep "
            "these flags and start again with%s",
            wc_buf_text(&flags));
    wc_buf_free(&flags);
    return WC_FAILED;
}

static void
add_member(struct pass *pass, struct member *member, struct name_map *former_names)
{
    struct copy_entry *entry = member->entry;
    if (!member->table) {
        entry->done = false;
        entry->gone = !member->goal;
        entry->replaces = false;
        pass->departures[pass->departure_count++] = (struct departure){entry, member->goal};
        member->goal = NULL;
        return;
    }
    const struct table_def *def = member->table->def;
    if (!member->planned) {
        bool has_copy = entry && !was_never_copied(entry);
        struct work *work = pass_add_work(pass, member->table, entry);
        log_info("%s is copied too, to be of one moment with related tables", work->name);
        work->entry->replaces |= has_copy || pass->job->sink;
        entry = work->entry;
    }
    /* The rows under that name are another table's, which --on-ddl ignore leaves there. */
    size_t holder = *name_map_at(former_names, def->schema, def->name);
    entry->replaces |= holder != 0 && holder != def->oid;
}

static void
add_members(struct grouping *grouping)
{
    struct pass *pass = grouping->pass;
    struct name_map former_names = {.db = grouping->families.names.db};
    bool any_altered = false;
    for (size_t i = 0; i < grouping->count; i++) {
        const struct member *member = &grouping->members[i];
        const struct table_def *former = former_of(member);
        if (former && member->wanted)
            *name_map_at(&former_names, former->schema, former->name) = former->oid;
        any_altered |= former && member->wanted && member->changed;
    }
    pass->departures = wc_alloc((grouping->count + 1) * sizeof *pass->departures);
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->members[i].wanted)
            add_member(pass, &grouping->members[i], &former_names);
    /* A Kafka consumer keeps a reload, but no first copy, behind the DDL of other topics. */
    for (size_t i = 0; i < pass->count && any_altered && pass->job->sink; i++)
        pass->works[i].entry->replaces = true;
    name_map_release(&former_names);
}

enum wc_status
pass_add_relatives(struct pass *pass, struct wc_error *err)
{
    const struct copy_job *job = pass->job;
    const struct db *db = job->sink ? NULL : job->record->db;
    struct grouping grouping = {.pass = pass,
                                .families.names.db = db,
                                .ties.names.db = db,
                                .has_no_stream = job->settings->node < 0};
    enum wc_status status = read_links(&grouping, err);
    if (status == WC_OK)
        status = bounds_read(pass, &grouping.bounds, err);
    if (status == WC_OK) {
        find_members(&grouping);
        choose_members(&grouping);
        status = refuse_users_rows(&grouping, err);
    }
    if (status == WC_OK)
        add_members(&grouping);
    for (size_t i = 0; i < grouping.count; i++)
        table_def_free(grouping.members[i].goal);
    free(grouping.members);
    bounds_release(&grouping.bounds);
    name_map_release(&grouping.families.names);
    name_map_release(&grouping.ties.names);
    wc_buf_free(&grouping.families.leaders);
    wc_buf_free(&grouping.ties.leaders);
    return status;
}
