#include "health.h"

#include <inttypes.h>
#include <stdlib.h>

struct checkup {
    struct site site;
    struct health *slots;
    size_t count;
    struct wc_error err; /* why the slots could not be judged */
};

static void
add_slot(struct checkup *checkup, const char *name)
{
    checkup->slots = wc_realloc(checkup->slots, (checkup->count + 1) * sizeof *checkup->slots);
    struct health *health = &checkup->slots[checkup->count++];
    *health = (struct health){.owned = site_owner(&checkup->site, name) != NULL};
    snprintf(health->name, sizeof health->name, "%s", name);
}

static enum wc_status
choose_slots(struct checkup *checkup, struct wc_error *err)
{
    struct site *site = &checkup->site;
    const struct settings *settings = site->settings;
    char name[SLOT_NAME_SIZE];

    if (settings->slot && settings->node < 0)
        site_try_read_nodes(site);
    else
        WC_TRY(site_read_nodes(site, err));
    if (settings->node >= 0 && !site_node(site, settings->node))
        return site_fail_no_node(site, err);

    WC_TRY(site_slot_name(site, name, err));
    if (*name) {
        add_slot(checkup, name);
        return WC_OK;
    }
    for (size_t i = 0; i < site->node_count; i++)
        if (site_hosts(site, &site->nodes[i]))
            add_slot(checkup, site->nodes[i].slot);
    if (checkup->count > 0)
        return WC_OK;
    site_fail_no_node(site, err);
    return wc_remedy(err, "--slot NAME checks any slot");
}

static enum wc_status
examine(struct checkup *checkup, const struct settings *settings, struct wc_error *err)
{
    WC_TRY(site_open(&checkup->site, settings, err));
    WC_TRY(choose_slots(checkup, err));
    WC_TRY(health_gather(&checkup->site, checkup->slots, checkup->count, err));
    for (size_t i = 0; i < checkup->count; i++)
        health_judge(&checkup->slots[i], &checkup->site.server, settings);
    return WC_OK;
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
    report_open(out, NULL, '{');
    report_text(out, "verdict", verdict_names[verdict]);
    report_integer(out, "exit_code", verdict);
    report_open(out, "errors", '[');
    for (size_t i = 0; i < count; i++)
        if (checkups[i].err.status != WC_OK)
            report_text(out, NULL, checkups[i].err.message);
    report_close(out, ']');
    report_open(out, "slots", '[');
    for (const struct checkup *checkup = checkups; checkup < checkups + count; checkup++)
        for (size_t i = 0; i < checkup->count; i++)
            health_put_json(out, &checkup->slots[i]);
    report_close(out, ']');
    report_close(out, '}');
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
        health_put_text(out, &checkup->slots[i], &checkup->site.server);
    }
}

enum verdict
operate_health(const struct settings *settings)
{
    size_t count = 0;
    const struct settings *each = settings_each(settings, &count);
    struct checkup *checkups = wc_alloc(count * sizeof *checkups);
    for (size_t i = 0; i < count; i++) {
        struct wc_error err = {0};
        if (examine(&checkups[i], &each[i], &err) == WC_OK)
            continue;
        if (each != settings)
            wc_context(&err, "node %" PRId64, each[i].node);
        checkups[i].err = err;
        checkups[i].count = 0;
    }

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
        site_close(&checkup->site);
    }
    free(checkups);
    return verdict;
}
