#include "health.h"

#include <stdlib.h>

struct checkup {
    struct site site;
    struct health *slots;
    size_t count;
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

static void
put_json(struct wc_buf *out, const struct checkup *checkup, enum verdict verdict, const char *error)
{
    report_open(out, NULL, '{');
    report_text(out, "verdict", verdict_names[verdict]);
    report_integer(out, "exit_code", verdict);
    report_text(out, "error", error);
    report_open(out, "slots", '[');
    for (size_t i = 0; i < checkup->count && !error; i++)
        health_put_json(out, &checkup->slots[i]);
    report_close(out, ']');
    report_close(out, '}');
}

/* The worst first, as a monitoring system shows only the first line. */
static void
put_text(struct wc_buf *out, const struct checkup *checkup)
{
    for (int level = VERDICT_CRITICAL; level >= VERDICT_OK; level--) {
        for (size_t i = 0; i < checkup->count; i++) {
            if ((int)checkup->slots[i].verdict != level)
                continue;
            if (out->len > 0)
                wc_buf_putc(out, '\n');
            health_put_text(out, &checkup->slots[i], &checkup->site.server);
        }
    }
}

enum verdict
operate_health(const struct settings *settings)
{
    struct checkup checkup = {0};
    struct wc_error err = {0};
    struct wc_buf out = {0};

    bool known = examine(&checkup, settings, &err) == WC_OK;
    enum verdict verdict = known ? VERDICT_OK : VERDICT_UNKNOWN;
    for (size_t i = 0; i < checkup.count; i++)
        verdict = WC_MAX(verdict, checkup.slots[i].verdict);

    if (settings->json)
        put_json(&out, &checkup, verdict, known ? NULL : err.message);
    else if (known)
        put_text(&out, &checkup);
    else
        report_line(&out, "UNKNOWN: %s", err.message);
    report_print(&out);

    for (size_t i = 0; i < checkup.count; i++)
        health_release(&checkup.slots[i]);
    free(checkup.slots);
    site_close(&checkup.site);
    return verdict;
}
