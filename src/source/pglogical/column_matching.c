/*
 * Finds the numbers of a Relation message's columns. They come in the order of their numbers, a
 * number is never used again, and a column that is alive now was alive ever since it was added.
 * Of the numberings that this leaves, the one that needs the fewest renames is taken.
 */
#include <stdlib.h>

#include "layout.h"

enum { GUESS_COST = 1, RENAME_COST = 2, NEVER = 1 << 20 };

struct cell {
    int32_t cost; /* of the best way to give these columns numbers from here on */
    uint8_t ways; /* how many there are at any cost, counted up to 2 */
};

struct puzzle {
    const struct layout *before;
    const struct pgoutput_message *relation;
    const struct layout *present;
    uint32_t last_before;
    uint32_t last;
    struct cell *cells;
};

static bool
is_named(const struct layout_column *column, const char *name)
{
    return column && strcmp(column->name, name) == 0;
}

static bool
has_name(const struct layout *layout, const char *name)
{
    for (size_t i = 0; layout && i < layout->count; i++)
        if (is_named(&layout->columns[i], name))
            return true;
    return false;
}

static struct cell *
cell_at(const struct puzzle *puzzle, size_t index, uint32_t number)
{
    return &puzzle->cells[index * (puzzle->last + 1) + number - 1];
}

static int32_t
cost_to_give(const struct puzzle *puzzle, size_t index, uint32_t number, bool name_is_old)
{
    const char *name = puzzle->relation->columns[index].name;
    const struct layout_column *then = layout_column(puzzle->before, number);
    const struct layout_column *now = layout_column(puzzle->present, number);
    bool confirmed = is_named(now, name);
    if (!then && number <= puzzle->last_before && !confirmed)
        return NEVER;
    if (now && now->flags & COLUMN_UNPUBLISHED && !then && !confirmed)
        return NEVER;
    int renames = (then ? !is_named(then, name) : name_is_old && !confirmed) + (now && !confirmed);
    return renames * RENAME_COST + (!then && !now ? GUESS_COST : 0);
}

/* Past the message's last column, a number may be of a column that was added later. */
static bool
may_skip(const struct puzzle *puzzle, size_t index, uint32_t number)
{
    const struct layout_column *now = layout_column(puzzle->present, number);
    if (!now || now->flags & COLUMN_UNPUBLISHED)
        return true;
    if (number <= puzzle->last_before)
        return !layout_column(puzzle->before, number);
    return index == puzzle->relation->count;
}

static bool
solve(struct puzzle *puzzle)
{
    size_t count = puzzle->relation->count;
    puzzle->last =
        puzzle->present ? puzzle->present->last_number : puzzle->last_before + (uint32_t)count;
    puzzle->cells =
        wc_realloc(puzzle->cells, (count + 1) * (puzzle->last + 1) * sizeof(struct cell));
    for (size_t index = count + 1; index-- > 0;) {
        bool is_old =
            index < count && has_name(puzzle->before, puzzle->relation->columns[index].name);
        *cell_at(puzzle, index, puzzle->last + 1) =
            index == count ? (struct cell){0, 1} : (struct cell){NEVER, 0};
        for (uint32_t number = puzzle->last; number > 0; number--) {
            struct cell best = {NEVER, 0};
            if (may_skip(puzzle, index, number))
                best = *cell_at(puzzle, index, number + 1);
            int32_t cost = index < count ? cost_to_give(puzzle, index, number, is_old) : NEVER;
            if (cost < NEVER) {
                const struct cell *rest = cell_at(puzzle, index + 1, number + 1);
                best.cost = WC_MIN(best.cost, cost + rest->cost);
                best.ways = (uint8_t)WC_MIN(best.ways + rest->ways, 2);
            }
            *cell_at(puzzle, index, number) = best;
        }
    }
    return cell_at(puzzle, 0, 1)->ways > 0;
}

/* The lowest or the highest of the best numberings. The caller frees it. */
static uint32_t *
best_numbers(const struct puzzle *puzzle, bool highest)
{
    uint32_t *numbers = wc_alloc(puzzle->relation->count * sizeof *numbers);
    uint32_t number = 1;
    for (size_t index = 0; index < puzzle->relation->count; index++) {
        bool is_old = has_name(puzzle->before, puzzle->relation->columns[index].name);
        for (;; number++) {
            int32_t best = cell_at(puzzle, index, number)->cost;
            bool gives = cost_to_give(puzzle, index, number, is_old) +
                             cell_at(puzzle, index + 1, number + 1)->cost ==
                         best;
            bool skips =
                may_skip(puzzle, index, number) && cell_at(puzzle, index, number + 1)->cost == best;
            if (gives && !(highest && skips))
                break;
        }
        numbers[index] = number++;
    }
    return numbers;
}

static char *
copy_text(const char *text)
{
    return text ? wc_strdup(text) : NULL;
}

/* NOT NULL may be newer than rows that are still to come, so a column never gains it later. */
static void
describe_column(const struct puzzle *puzzle, const struct pgoutput_column *sent,
                struct layout_column *column)
{
    const struct layout_column *then = layout_column(puzzle->before, column->number);
    const struct layout_column *now = layout_column(puzzle->present, column->number);
    const struct layout_column *known = now ? now : then;
    column->name = wc_strdup(sent->name);
    column->type = sent->type;
    column->typmod = sent->typmod;
    if (known) {
        column->flags = known->flags & (COLUMN_NOT_NULL | COLUMN_GENERATED | COLUMN_HAS_DEFAULT);
        column->missing = known->type == sent->type ? copy_text(known->missing) : NULL;
    }
    if (puzzle->before && (then ? !(then->flags & COLUMN_NOT_NULL) : !column->missing))
        column->flags &= ~(uint32_t)COLUMN_NOT_NULL;
    if (sent->in_identity)
        column->flags |= COLUMN_IN_KEY;
    if (sent->in_identity && puzzle->relation->identity != IDENTITY_FULL)
        column->flags |= COLUMN_NOT_NULL;
}

/* Whether known's primary key can be the layout's. */
static bool
primary_fits(const struct layout *layout, const struct layout *known)
{
    for (size_t i = 0; known && i < known->count; i++) {
        const struct layout_column *column = layout_column(layout, known->columns[i].number);
        if (known->columns[i].primary_place && !(column && column->flags & COLUMN_NOT_NULL))
            return false;
        if (column && layout->identity == IDENTITY_DEFAULT &&
            (column->flags ^ known->columns[i].flags) & COLUMN_IN_KEY)
            return false;
    }
    return known != NULL;
}

/* Under FULL the message marks every column, and the key is the primary key unless that defers. */
static void
describe_keys(struct layout *layout, const struct layout *known)
{
    bool fits = primary_fits(layout, known);
    bool narrows = false;
    uint32_t place = 0;
    for (struct layout_column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        const struct layout_column *same = fits ? layout_column(known, column->number) : NULL;
        if (same) {
            column->primary_place = same->primary_place;
            column->flags |= same->flags & COLUMN_DEFERRABLE;
        } else if (layout->identity == IDENTITY_DEFAULT && column->flags & COLUMN_IN_KEY) {
            column->primary_place = ++place;
        }
        narrows |= same && same->primary_place &&
                   (same->flags & (COLUMN_IN_KEY | COLUMN_DEFERRABLE)) == COLUMN_IN_KEY;
    }
    for (size_t i = 0; layout->identity == IDENTITY_FULL && narrows && i < layout->count; i++)
        if (!layout->columns[i].primary_place)
            layout->columns[i].flags &= ~(uint32_t)COLUMN_IN_KEY;
}

static struct layout *
describe(const struct puzzle *puzzle, const uint32_t *numbers)
{
    const struct pgoutput_message *relation = puzzle->relation;
    const struct layout *known = puzzle->present ? puzzle->present : puzzle->before;
    struct layout *layout = wc_alloc(sizeof *layout);
    *layout = (struct layout){
        .oid = relation->oid,
        .schema = wc_strdup(*relation->schema ? relation->schema : "pg_catalog"),
        .name = wc_strdup(relation->name),
        .parent_schema = known ? copy_text(known->parent_schema) : NULL,
        .parent_name = known ? copy_text(known->parent_name) : NULL,
        .identity = relation->identity,
        .count = relation->count,
        .columns = wc_alloc(relation->count * sizeof *layout->columns),
        .filenode = puzzle->present ? puzzle->present->filenode : 0,
        .last_number = puzzle->present ? puzzle->present->last_number : 0,
    };
    for (size_t i = 0; i < layout->count; i++) {
        layout->columns[i].number = numbers[i];
        describe_column(puzzle, &relation->columns[i], &layout->columns[i]);
    }
    describe_keys(layout, known);
    return layout;
}

/* A new name where an old one has gone, if the catalog does not show how that came about. */
static const char *
unexplained_name(const struct puzzle *puzzle, const struct layout *layout)
{
    bool any_gone = false;
    for (size_t i = 0; i < puzzle->before->count; i++) {
        const struct layout_column *then = &puzzle->before->columns[i];
        any_gone |= !is_named(layout_column(layout, then->number), then->name);
    }
    for (size_t i = 0; any_gone && cell_at(puzzle, 0, 1)->ways > 1 && i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        if (!is_named(layout_column(puzzle->before, column->number), column->name) &&
            !is_named(layout_column(puzzle->present, column->number), column->name))
            return column->name;
    }
    return NULL;
}

static const char *
republished_column(const struct puzzle *puzzle, const struct layout *layout)
{
    const struct layout *before = puzzle->before;
    for (size_t i = 0; puzzle->present && i < puzzle->present->count; i++) {
        uint32_t number = puzzle->present->columns[i].number;
        const struct layout_column *then = layout_column(before, number);
        const struct layout_column *column = layout_column(layout, number);
        if (then && !column)
            return then->name;
        bool was_there = number <= (before->since ? before->last_number : puzzle->last_before);
        if (column && !then && was_there)
            return column->name;
    }
    return NULL;
}

struct column_matching
layout_match_columns(const struct layout *before, const struct pgoutput_message *relation,
                     const struct layout *present)
{
    struct puzzle puzzle = {.before = before, .relation = relation, .present = present};
    puzzle.last_before = before && before->count ? before->columns[before->count - 1].number : 0;
    /*
     * A catalog that contradicts the message is ignored. Without the catalog, a numbering always
     * exists.
     */
    if (!solve(&puzzle)) {
        puzzle.present = NULL;
        solve(&puzzle);
    }

    uint32_t *lowest = best_numbers(&puzzle, false);
    uint32_t *highest = best_numbers(&puzzle, true);
    size_t tied = 0;
    while (tied < relation->count &&
           (lowest[tied] == highest[tied] || lowest[tied] > puzzle.last_before))
        tied++;
    struct column_matching out = {.layout =
                                      describe(&puzzle, tied < relation->count ? highest : lowest)};

    if (tied < relation->count)
        out.column = out.layout->columns[tied].name;
    if (before && (out.column || (out.column = unexplained_name(&puzzle, out.layout))))
        out.doubt = DOUBT_COLUMNS;
    else if (before && (out.column = republished_column(&puzzle, out.layout)))
        out.doubt = DOUBT_PUBLICATION;
    if (before && before->since && layout_same_shape(before, out.layout)) {
        out.layout->since = before->since;
        out.layout->last_number = before->last_number;
    }
    free(lowest);
    free(highest);
    free(puzzle.cells);
    return out;
}
