#include "health.h"

#include <inttypes.h>
#include <stdlib.h>

struct checkup {
    struct settings settings;
    char *own_source; /* which settings point to, for a database that the user did not name */
    struct connections connections;
    struct health *slots;
    size_t count;
    struct wc_error err; /* why the slots could not be judged */
};

struct checkups {
    struct checkup *items; /* never moved once connected, since the connections point into it */
    size_t count;
};

static void
add_slot(struct checkup *checkup, const char *name)
{
    checkup->slots = wc_realloc(checkup->slots, (checkup->count + 1) * sizeof *checkup->slots);
    struct health *health = &checkup->slots[checkup->count++];
    *health = (struct health){.owned = connections_owner(&checkup->connections, name) != NULL};
    snprintf(health->name, sizeof health->name, "%s", name);
}

static enum wc_status
choose_named_slot(struct checkup *checkup, struct wc_error *err)
{
    struct connections *connections = &checkup->connections;
    const struct settings *settings = &checkup->settings;
    char name[SLOT_NAME_SIZE];

    WC_TRY(connections_open(connections, settings, err));
    if (settings->node < 0)
        connections_try_read_nodes(connections);
    else
        WC_TRY(connections_read_nodes(connections, err));
    if (settings->node >= 0 && !connections_node(connections, settings->node))
        return connections_fail_no_node(connections, err);
    WC_TRY(connections_slot_name(connections, name, err));
    add_slot(checkup, name);
    return WC_OK;
}

static bool
is_chosen(const struct checkups *all, const char *slot)
{
    for (const struct checkup *checkup = all->items; checkup < all->items + all->count; checkup++)
        for (size_t i = 0; i < checkup->count; i++)
            if (strcmp(checkup->slots[i].name, slot) == 0)
                return true;
    return false;
}

static enum wc_status
choose_slots_of_state(struct checkups *all, struct checkup *checkup, struct wc_error *err)
{
    struct connections *connections = &checkup->connections;
    WC_TRY(connections_open(connections, &checkup->settings, err));
    WC_TRY(connections_read_nodes(connections, err));
    for (size_t i = 0; i < connections->node_count; i++)
        if (connections_hosts(connections, &connections->nodes[i]) &&
            !is_chosen(all, connections->nodes[i].slot))
            add_slot(checkup, connections->nodes[i].slot);
    return WC_OK;
}

/* The state of these is on another server, or in a database that the role cannot read. */
static enum wc_status
choose_slots_without_state(struct checkups *all, struct wc_error *err)
{
    struct slot_view *views = NULL;
    size_t count = 0;
    WC_TRY(slot_view_read(&all->items->connections, NULL, &views, &count, err));
    for (const struct slot_view *view = views; view < views + count; view++)
        if (view->physical && strstr(view->name, "walcap_") == view->name &&
            !is_chosen(all, view->name))
            add_slot(all->items, view->name);
    free(views);
    return WC_OK;
}

/* Adds a checkup, with its settings alone, for each database of the cluster that holds nodes. */
static enum wc_status
add_other_states(struct checkups *all, struct wc_error *err)
{
    struct connections connections;
    struct neighbours found = {0};
    enum wc_status status = connections_open(&connections, &all->items->settings, err);
    if (status == WC_OK)
        status = neighbours_read(&connections.source, &found, err);
    all->items = wc_realloc(all->items, (found.count + 1) * sizeof *all->items);
    const char *last = "";
    for (const struct neighbour *each = found.items; each < found.items + found.count; each++) {
        if (strcmp(each->state_database, last) == 0)
            continue;
        last = each->state_database;
        struct checkup *added = &all->items[all->count++];
        *added = (struct checkup){.settings = all->items->settings,
                                  .own_source = neighbour_dsn(&connections.source, last)};
        added->settings.source = added->own_source;
        added->settings.state = NULL;
    }
    free(found.items);
    connections_close(&connections);
    return status;
}

/* Any node of the cluster fills the same disk, whichever database the user connects to. */
static enum wc_status
choose_all_slots(struct checkups *all, struct wc_error *err)
{
    WC_TRY(add_other_states(all, err));
    WC_TRY(choose_slots_of_state(all, all->items, err));
    size_t chosen = 0;
    for (struct checkup *other = all->items + 1; other < all->items + all->count; other++) {
        struct wc_error failure;
        if (choose_slots_of_state(all, other, &failure) != WC_OK)
            other->err = failure;
        chosen += other->count;
    }
    WC_TRY(choose_slots_without_state(all, err));
    if (chosen + all->items->count > 0)
        return WC_OK;
    connections_fail_no_node(&all->items->connections, err);
    return wc_remedy(err, "--slot NAME checks any slot");
}

static enum wc_status
examine(struct checkup *checkup, struct wc_error *err)
{
    WC_TRY(health_gather(&checkup->connections, checkup->slots, checkup->count, err));
    for (size_t i = 0; i < checkup->count; i++)
        health_judge(&checkup->slots[i], &checkup->connections.server, &checkup->settings);
    return WC_OK;
}

static void
examine_all(const struct settings *settings, struct checkups *all)
{
    const struct settings *each = settings_each(settings, &all->count);
    size_t named = all->count;
    all->items = wc_alloc(named * sizeof *all->items);
    for (size_t i = 0; i < named; i++) {
        struct wc_error err;
        all->items[i].settings = each[i];
        enum wc_status status = each[i].node < 0 && !each[i].slot
                                    ? choose_all_slots(all, &err)
                                    : choose_named_slot(&all->items[i], &err);
        if (status != WC_OK)
            all->items[i].err = err;
    }
    for (struct checkup *checkup = all->items; checkup < all->items + all->count; checkup++) {
        struct wc_error err;
        if (checkup->err.status == WC_OK && checkup->count > 0 && examine(checkup, &err) != WC_OK)
            checkup->err = err;
        if (checkup->err.status == WC_OK)
            continue;
        checkup->count = 0;
        if (each != settings)
            wc_context(&checkup->err, "node %" PRId64, checkup->settings.node);
    }
}

/* A node that cannot be reached must not hide one that is known to be critical. */
static const enum verdict worst_first[] = {VERDICT_CRITICAL, VERDICT_UNKNOWN, VERDICT_WARNING,
                                           VERDICT_OK};

static bool
has_verdict(const struct checkup *checkup, enum verdict verdict)
{
    if (checkup->err.status != WC_OK)
        return verdict == VERDICT_UNKNOWN;
    for (size_t i = 0; i < checkup->count; i++)
        if (checkup->slots[i].verdict == verdict)
            return true;
    return false;
}

static enum verdict
worst_of(const struct checkup *checkups, size_t count)
{
    for (size_t rank = 0; rank < ARRAY_LEN(worst_first); rank++)
        for (size_t i = 0; i < count; i++)
            if (has_verdict(&checkups[i], worst_first[rank]))
                return worst_first[rank];
    return VERDICT_UNKNOWN;
}

static void
put_json(struct wc_buf *out, const struct checkup *checkups, size_t count)
{
    enum verdict verdict = worst_of(checkups, count);
    json_open(out, NULL, '{');
    json_text(out, "verdict", verdict_names[verdict]);
    json_count(out, "exit_code", verdict);
    json_open(out, "errors", '[');
    for (size_t i = 0; i < count; i++)
        if (checkups[i].err.status != WC_OK)
            json_text(out, NULL, checkups[i].err.message);
    json_close(out, ']');
    json_open(out, "slots", '[');
    for (const struct checkup *checkup = checkups; checkup < checkups + count; checkup++)
        for (size_t i = 0; i < checkup->count; i++)
            health_put_json(out, &checkup->slots[i]);
    json_close(out, ']');
    json_close(out, '}');
}

static void
put_text(struct wc_buf *out, const struct checkup *checkup, enum verdict level)
{
    if (level == VERDICT_UNKNOWN && has_verdict(checkup, level)) {
        wc_buf_puts(out, out->len > 0 ? "\n" : "");
        report_line(out, "UNKNOWN: %s", checkup->err.message);
    }
    for (size_t i = 0; i < checkup->count; i++) {
        if (checkup->slots[i].verdict != level)
            continue;
        wc_buf_puts(out, out->len > 0 ? "\n" : "");
        health_put_text(out, &checkup->slots[i], &checkup->connections.server);
    }
}

int
command_slot_health(const struct settings *settings)
{
    struct checkups all;
    examine_all(settings, &all);
    struct checkup *checkups = all.items;
    size_t count = all.count;

    struct wc_buf out = {0};
    if (settings->json)
        put_json(&out, checkups, count);
    /* A monitoring system shows only the first line. */
    for (size_t rank = 0; rank < ARRAY_LEN(worst_first) && !settings->json; rank++)
        for (size_t i = 0; i < count; i++)
            put_text(&out, &checkups[i], worst_first[rank]);
    report_print(&out);

    enum verdict verdict = worst_of(checkups, count);
    for (struct checkup *checkup = checkups; checkup < checkups + count; checkup++) {
        for (size_t i = 0; i < checkup->count; i++)
            health_release(&checkup->slots[i]);
        free(checkup->slots);
        connections_close(&checkup->connections);
        free(checkup->own_source);
    }
    free(checkups);
    return verdict;
}
